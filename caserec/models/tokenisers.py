"""How a window becomes tokens: one for each impression or click, or the paper's two or three a step."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture
from caserec.models.windows import GAP_BUCKETS, Windows


def small_embedding(count: int, width: int) -> nn.Embedding:
    embedding = nn.Embedding(count, width)
    nn.init.normal_(embedding.weight, std=0.02)
    return embedding


class Tokeniser(nn.Module):
    """`forward` takes windows and the vectors that their items index, and gives [windows, tokens, width]."""

    states: slice  # the tokens whose outputs stand for positions 0, 1, ...

    def __init__(self, architecture: Architecture, rewards: Sequence[float]) -> None:
        super().__init__()
        self.architecture = architecture

    def mask(self, tokens: Tensor) -> Tensor:
        """Each token sees itself and those before it."""
        return tokens.new_full((1, 1, tokens.shape[1], tokens.shape[1]), -torch.inf).triu(1)


class ImpressionTokeniser(Tokeniser):
    """A token that sums up the clicks before the window, then a token for each impression."""

    states = slice(None)
    slopes: Tensor
    whole_mask: Tensor

    def __init__(self, architecture: Architecture, rewards: Sequence[float]) -> None:
        super().__init__(architecture, rewards)
        slopes, positions = (
            torch.logspace(-1, -7, architecture.heads, base=2),
            torch.arange(architecture.steps),
        )
        self.register_buffer("slopes", slopes[:, None, None], persistent=False)
        self.register_buffer("whole_mask", self.fading(positions[None], positions[None]), persistent=False)
        self.feedback = small_embedding(len(rewards), architecture.width)
        self.start = nn.Parameter(0.02 * torch.randn(architecture.width))
        self.gap = small_embedding(GAP_BUCKETS, architecture.width)
        # A skipped item says something other than a clicked one, which a sum alone cannot express.
        self.feedback_scale = small_embedding(len(rewards), architecture.width)

    def embed(self, vectors: Tensor, item: Tensor, feedback: Tensor, gap: Tensor) -> Tensor:
        tokens = torch.addcmul(
            self.feedback(feedback), lookup(vectors, item), 1 + self.feedback_scale(feedback)
        )
        return tokens + self.gap(gap) if self.architecture.reads_context else tokens

    def forward(self, windows: Windows, vectors: Tensor) -> Tensor:
        tokens = self.embed(vectors, windows.item, windows.feedback, windows.gap)
        weight = windows.earlier_mask / windows.earlier_mask.sum(1, keepdim=True).clamp(min=1).sqrt()
        earlier = (lookup(vectors, windows.earlier_item) * weight[..., None]).sum(1, keepdim=True)
        return torch.cat([earlier + self.start, tokens], dim=1)

    def mask(self, tokens: Tensor) -> Tensor:
        return self.whole_mask[..., : tokens.shape[1], : tokens.shape[1]]

    def fading(self, looking: Tensor, seen: Tensor) -> Tensor:
        """Each head's attention fades with distance at its own rate (ALiBi); the first token never fades."""
        distance = (looking[:, :, None] - seen[:, None])[:, None]
        return torch.where(distance < 0, -torch.inf, -self.slopes * (distance * (seen > 0)[:, None, None]))


class ClickTokeniser(Tokeniser):
    """SASRec's: a token for each click, plus a learned position. Its histories hold nothing else."""

    states = slice(None)

    def __init__(self, architecture: Architecture, rewards: Sequence[float]) -> None:
        super().__init__(architecture, rewards)
        self.position = small_embedding(architecture.steps, architecture.width)

    def forward(self, windows: Windows, vectors: Tensor) -> Tensor:
        tokens = functional.pad(lookup(vectors, windows.item), (0, 0, 1, 0))
        return tokens + self.position.weight[: tokens.shape[1]]


class StateActionTokeniser(Tokeniser):
    """The simulator's (state, action) steps (section 3.3.1)."""

    states = slice(0, None, 2)

    def __init__(self, architecture: Architecture, rewards: Sequence[float]) -> None:
        super().__init__(architecture, rewards)
        self.position = small_embedding(architecture.steps, architecture.width)
        self.feedback = small_embedding(len(rewards), architecture.width)
        self.gru_input = nn.Linear(architecture.width, 3 * architecture.width)
        self.gru_hidden = nn.Linear(architecture.width, 3 * architecture.width)

    def encode_states(self, windows: Windows, vectors: Tensor) -> Tensor:
        """A GRU over the last L impressions before each position (eq. 4 to 7), or their items' mean.

        Written out, since the L sequences that share an impression can share its input projection.
        """
        item = torch.cat([windows.earlier_item, windows.item], dim=1)
        feedback = torch.cat([windows.earlier_feedback, windows.feedback], dim=1)
        present = functional.pad(windows.earlier_mask, (0, windows.item.shape[1]), value=True)
        if self.architecture.state_encoder == "mean":
            length = self.architecture.state_length
            total = (lookup(vectors, item) * present[..., None]).unfold(1, length, 1).sum(-1)
            return total / present.unfold(1, length, 1).sum(-1, keepdim=True).clamp(min=1)
        inputs = self.gru_input((lookup(vectors, item) + self.feedback(feedback)) * present[..., None])
        # Positions first, and each gate apart, so that every operand is one block of memory.
        gates = [gate.transpose(0, 1).contiguous() for gate in inputs.chunk(3, dim=-1)]
        hidden = list(zip(self.gru_hidden.weight.chunk(3), self.gru_hidden.bias.chunk(3), strict=True))
        positions = windows.item.shape[1] + 1
        state = inputs.new_zeros(1, 1, self.architecture.width)
        for lag in range(self.architecture.state_length):
            reset, update, new = (gate[lag : lag + positions] for gate in gates)
            hidden_reset, hidden_update, hidden_new = (functional.linear(state, *gate) for gate in hidden)
            candidate = torch.tanh(new + torch.sigmoid(reset + hidden_reset) * hidden_new)
            state = torch.lerp(candidate, state, torch.sigmoid(update + hidden_update))
        return state.transpose(0, 1)

    def step_tokens(self, windows: Windows, vectors: Tensor) -> list[Tensor]:
        actions = functional.pad(torch.tanh(lookup(vectors, windows.item)), (0, 0, 0, 1))  # eq. 9
        return [self.encode_states(windows, vectors).to(actions.dtype), actions]

    def forward(self, windows: Windows, vectors: Tensor) -> Tensor:
        steps = torch.stack(self.step_tokens(windows, vectors), dim=2)
        steps = steps + self.position.weight[: steps.shape[1], None]
        return steps.flatten(1, 2)[:, :-1]  # eq. 10: the last action is the one to predict


class DecisionTokeniser(StateActionTokeniser):
    """The recommender's (return-to-go, state, action) steps (section 3.2.1)."""

    states = slice(1, None, 3)
    rewards: Tensor

    def __init__(self, architecture: Architecture, rewards: Sequence[float]) -> None:
        super().__init__(architecture, rewards)
        self.register_buffer("rewards", torch.tensor(list(rewards), dtype=torch.float32), persistent=False)
        self.return_to_go = nn.Linear(1, architecture.width)

    def returns_to_go(self, windows: Windows) -> Tensor:
        inside = torch.arange(windows.item.shape[1], device=windows.item.device) < windows.length[:, None]
        final = self.rewards[windows.final_feedback, None]
        return torch.cat([self.rewards[windows.feedback] * inside, final], dim=1).flip(1).cumsum(1).flip(1)

    def step_tokens(self, windows: Windows, vectors: Tensor) -> list[Tensor]:
        returns = torch.tanh(self.return_to_go(self.returns_to_go(windows)[..., None]))  # eq. 8
        return [returns.to(vectors.dtype), *super().step_tokens(windows, vectors)]


def lookup(vectors: Tensor, index: Tensor) -> Tensor:
    # index_select's gradient is quicker than that of indexing, and the same on every run.
    return vectors.index_select(0, index.flatten() % len(vectors)).unflatten(0, index.shape)


TOKENISERS: dict[str, type[Tokeniser]] = {
    "impression": ImpressionTokeniser,
    "click": ClickTokeniser,
    "state-action": StateActionTokeniser,
    "decision": DecisionTokeniser,
}
