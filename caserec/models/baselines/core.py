"""CORE (Hou et al., 2022): a history is a weighted mean of its items, and scores are cosines."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture
from caserec.models.backbone import Dropout
from caserec.models.network import ItemEncoder, ItemTable, Moments, Network
from caserec.models.prior import HEADS
from caserec.models.tokenisers import lookup
from caserec.models.windows import Windows

_FIRST_TEMPERATURE = 0.07


class UnitItems(ItemEncoder):
    """The paper's robust distance: candidates go through dropout, and then count by direction alone."""

    def __init__(self, architecture: Architecture, *sizes: int) -> None:
        super().__init__(architecture, *sizes)
        self.dropout = Dropout(architecture.dropout)

    def forward(self, ids: Tensor, tags: Tensor, dense: Tensor) -> ItemTable:
        table = super().forward(ids, tags, dense)
        return replace(table, outputs=functional.normalize(self.dropout(table.outputs), dim=-1))


class Core(Network):
    def __init__(self, architecture: Architecture, rewards: Sequence[float], *sizes: int) -> None:
        super().__init__(architecture, rewards, *sizes)
        self.items = UnitItems(architecture, *sizes)
        self.heads = nn.ModuleList(nn.Identity() for _ in range(HEADS))  # a history stays in the items' space
        self.dropout = Dropout(architecture.dropout)
        self.importance = nn.Linear(architecture.width, 1)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(_FIRST_TEMPERATURE)))

    def states(self, windows: Windows, items: ItemTable, moments: Moments) -> Tensor:
        tokens = self.tokeniser(windows, items.inputs)
        causal = self.tokeniser.mask(tokens)
        importance = self.importance(self.backbone(tokens, causal))[:, 1:].float()
        weights = (importance.mT + causal[0, :, 1:, 1:]).softmax(-1)  # [windows, prefixes, clicks]
        means = weights @ self.dropout(lookup(items.inputs, windows.item))
        directions = functional.pad(functional.normalize(means.float(), dim=-1), (0, 0, 1, 0))
        # The softmax runs at the precision of the states.
        return (moments.read(directions) / self.log_temperature.exp()).to(means.dtype)
