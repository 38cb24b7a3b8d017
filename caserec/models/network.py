"""Tokeniser, backbone and heads: the weights of every neural model."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture
from caserec.models.backbone import Backbone, Past
from caserec.models.prior import HEADS, RESPONSE
from caserec.models.tokenisers import TOKENISERS, StateActionTokeniser, lookup, small_embedding
from caserec.models.windows import GAP_BUCKETS, Windows


@dataclass(frozen=True)
class ItemTable:
    """Vectors for the items that a batch or a catalogue refers to."""

    inputs: Tensor  # [items, width]
    outputs: Tensor
    bias: Tensor  # [items, heads]


@dataclass(frozen=True)
class Moments:
    """Positions in windows from which something is predicted, sorted by window."""

    window: Tensor
    position: Tensor
    gap: Tensor  # bucket of the time since the last impression that the position has seen

    def select(self, which: Tensor) -> "Moments":
        return Moments(self.window[which], self.position[which], self.gap[which])

    def read(self, outputs: Tensor) -> Tensor:
        """[moments, width] from [windows, positions, width]."""
        return lookup(outputs.flatten(0, 1), self.window * outputs.shape[1] + self.position)


class ItemEncoder(nn.Module):
    """An item's vector is its ID's plus its features'. The last ID stands for any new item."""

    sparse = False  # whether the table's gradient names only the rows that were used

    def __init__(self, architecture: Architecture, items: int, tags: int, dense: int) -> None:
        super().__init__()
        self.width = architecture.width
        # One table, so one lookup: the input vector, the output vector unless tied, each head's bias.
        vectors = 0.02 * torch.randn(items + 1, self.width * (1 if architecture.tied else 2))
        self.table = nn.Parameter(functional.pad(vectors, (0, HEADS)))
        self.tags = nn.Parameter(0.02 * torch.randn(tags + 1, self.width))
        self.dense = nn.Parameter(0.02 * torch.randn(dense, self.width))

    def forward(self, ids: Tensor, tags: Tensor, dense: Tensor) -> ItemTable:
        if self.sparse:
            rows = functional.embedding(ids % len(self.table), self.table, sparse=True)
        else:
            rows = lookup(self.table, ids)
        inputs, outputs = rows[:, : self.width], rows[:, -HEADS - self.width : -HEADS]
        if tags.shape[1] or dense.shape[1]:
            with torch.autocast(ids.device.type, enabled=False):  # its shape changes with every batch
                content = dense @ self.dense
            if tags.shape[1]:
                content = content + functional.embedding_bag(tags, self.tags, mode="mean", padding_idx=0)
            inputs, outputs = inputs + content, outputs + content
        return ItemTable(inputs.contiguous(), outputs.contiguous(), rows[:, -HEADS:])


class Network(nn.Module):
    def __init__(
        self, architecture: Architecture, rewards: Sequence[float], items: int, tags: int, dense: int
    ) -> None:
        super().__init__()
        width = architecture.width
        self.architecture = architecture
        self.items = ItemEncoder(architecture, items, tags, dense)
        self.tokeniser = TOKENISERS[architecture.tokeniser](architecture, rewards)
        self.backbone = self.build_backbone()
        self.waited = small_embedding(GAP_BUCKETS, width)
        heads = [nn.Linear(width, width) for _ in range(HEADS)]
        for head in heads:
            nn.init.eye_(head.weight)
        self.heads = nn.ModuleList(heads)
        self.keenness = nn.Linear(width, 1)
        self.feedback_kind = nn.Linear(2 * width + 1, len(rewards))

    def build_backbone(self) -> nn.Module:
        return Backbone(self.architecture)

    def states(self, windows: Windows, items: ItemTable, moments: Moments) -> Tensor:
        """[moments, width]: what the network makes of the history at each moment."""
        tokens = self.tokeniser(windows, items.inputs)
        outputs = self.backbone(tokens, self.tokeniser.mask(tokens), self.tokeniser.states)
        return self.after_waiting(moments.read(outputs), moments.gap)

    def final_states(
        self, windows: Windows, moments: Moments, items: ItemTable, past: Sequence[Past] = ()
    ) -> Tensor:
        """`states` for a few moments in each window, which spares most of the last block's work."""
        if self.architecture.network != "transformer" or self.architecture.has_state_encoder:
            return self.states(windows, items, moments)
        tokens = self.tokeniser(windows, items.inputs)
        outputs = self.backbone(tokens, self.tokeniser.mask(tokens), (moments.window, moments.position), past)
        return self.after_waiting(outputs[:, 0], moments.gap)

    def after_waiting(self, states: Tensor, gap: Tensor) -> Tensor:
        return states * (1 + self.waited(gap)) if self.architecture.reads_context else states

    def action_states(self, windows: Windows, items: ItemTable, moments: Moments, shown: Tensor) -> Tensor:
        """The paper's simulator: the output at an action token for each shown item.

        Each of these tokens sees the steps up to its moment and itself, never the rest of its slate.
        """
        tokens = self.tokeniser(windows, items.inputs)
        assert isinstance(self.tokeniser, StateActionTokeniser)
        count, length, width = tokens.shape
        first = torch.searchsorted(moments.window, moments.window)
        slot = torch.arange(len(shown), device=shown.device) - first
        actions = tokens.new_zeros(count, int(slot.max()) + 1, width)
        actions[moments.window, slot] = torch.tanh(lookup(items.inputs, shown)) + self.tokeniser.position(
            moments.position
        )
        index = torch.arange(length + actions.shape[1], device=shown.device)
        sees_through = (index * (index < length)).repeat(count, 1)
        sees_through[moments.window, length + slot] = 2 * moments.position
        mask = torch.where((index <= sees_through[..., None]) | (index[:, None] == index), 0.0, -torch.inf)
        return self.backbone(torch.cat([tokens, actions], dim=1), mask[:, None])[
            moments.window, length + slot
        ]

    def click_logits(self, states: Tensor, items: ItemTable, shown: Tensor) -> Tensor:
        """How far the log-odds of a click on each shown item depart from its prior."""
        logits = self.keenness(states)[..., 0] + lookup(items.bias, shown)[..., RESPONSE]
        if self.architecture.tokeniser == "state-action":
            return logits
        return logits + (self.heads[RESPONSE](states) * lookup(items.outputs, shown)).sum(-1)

    def feedback_logits(self, states: Tensor, items: ItemTable, shown: Tensor, clicked: Tensor) -> Tensor:
        """Which kind of feedback a shown item gets, given whether it is clicked."""
        return self.feedback_kind(torch.cat([states, lookup(items.outputs, shown), clicked[:, None]], dim=1))
