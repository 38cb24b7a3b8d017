"""What a rollout shows next: the paper's Random and Self-Improving strategies (section 3.3.2)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from caserec.histories import Requests
from caserec.models.prior import CLICK
from caserec.models.stream import Stream
from caserec.serving.recommender import SeenFilter


@dataclass(frozen=True)
class Branching:
    """Where a block's sequences leave the log."""

    logged_item: Tensor
    barred: Tensor  # [sequences, items]: minus infinity for an item not to show, else 0. Overwritten.
    generator: torch.Generator


class Strategy(ABC):
    @abstractmethod
    def choose(self, step: int, so_far: Requests) -> tuple[Tensor, Tensor]:
        """Each sequence's next item, and whether it had any left to show."""


class RandomStrategy(Strategy):
    def __init__(self, branching: Branching, length: int) -> None:
        barred = branching.barred
        draws = barred.add_(torch.rand(barred.shape, generator=branching.generator).to(barred.device))
        self.draws, self.items = functional.pad(
            draws, (0, max(length - draws.shape[1], 0)), value=-torch.inf
        ).topk(length)

    def choose(self, step: int, so_far: Requests) -> tuple[Tensor, Tensor]:
        return self.items[:, step], self.draws[:, step].isfinite()


class SelfImprovingStrategy(Strategy):
    def __init__(
        self,
        branching: Branching,
        recommender: Stream,
        prior: Tensor,
        directions: Tensor,
        noise: float,
        hide_seen: SeenFilter,
    ) -> None:
        self.recommender, self.hide_seen = recommender, hide_seen
        self.first = _replacement(branching, directions, noise)
        self.offsets = branching.barred.add_(prior).add_(recommender.table.bias[:-1, CLICK])
        self.scores = torch.empty_like(self.offsets)

    def choose(self, step: int, so_far: Requests) -> tuple[Tensor, Tensor]:
        if step == 0:
            return self.first
        histories, stream = so_far.histories, self.recommender
        if self.hide_seen != "nothing":
            (sequence,) = (histories.clicked[histories.end - 1] | (self.hide_seen == "shown")).nonzero()
            self.offsets[sequence, histories.item[histories.end[sequence] - 1]] = -torch.inf
        query = stream.model.network.heads[CLICK](stream.states(so_far))
        return _best(torch.addmm(self.offsets, query, stream.table.outputs[:-1].T, out=self.scores))


def _replacement(branching: Branching, directions: Tensor, noise: float) -> tuple[Tensor, Tensor]:
    """The nearest, by cosine, to the logged item's perturbed vector. The logged item itself is no change."""
    original = directions[branching.logged_item]
    drawn = torch.randn(original.shape, generator=branching.generator).to(original.device)
    similarity = torch.addmm(branching.barred, original + noise * functional.normalize(drawn), directions.T)
    return _best(similarity.scatter_(1, branching.logged_item[:, None], -torch.inf))


def _best(scores: Tensor) -> tuple[Tensor, Tensor]:
    # On a CPU, NumPy's argmax is vectorised and torch's is not.
    item = scores.argmax(1) if scores.is_cuda else torch.from_numpy(scores.numpy().argmax(1))
    return item, scores.gather(1, item[:, None])[:, 0].isfinite()
