"""Samples of distinct items whose chances of inclusion are known exactly."""

import numpy as np
import torch
from torch import Tensor

from caserec.training.devices import CPU

_MARGIN = 1e-6  # keeps points clear of the edges, which rounding moves


class ItemSampler:
    """Systematic sampling in proportion to weight. Items heavy enough are in every sample.

    With no more weighted items than `size`, every sample is all of them, and a softmax over it is exact.
    """

    def __init__(
        self, weights: np.ndarray, size: int, rng: np.random.Generator, device: torch.device = CPU
    ) -> None:
        self.rng, self._weighted = rng, np.flatnonzero(weights)
        self.size = min(size, len(self._weighted))
        weights = weights[self._weighted]
        heaviest_first = np.sort(weights)[::-1]
        remaining = np.cumsum(heaviest_first[::-1])[::-1][: self.size]
        scales = (self.size - np.arange(self.size)) / remaining
        first_uncertain = np.argmax(heaviest_first[: self.size] * scales <= 1 + 1e-9)
        self._chance = np.minimum(weights * scales[first_uncertain], 1)
        self.items, self.edges, self.log_chance = (column.to(device) for column in self._shuffled())

    def shuffle(self) -> None:
        """Change which items come together. In place, since a captured step reads fixed addresses."""
        for kept, column in zip((self.items, self.edges, self.log_chance), self._shuffled(), strict=True):
            kept.copy_(column)

    def draw(self, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """The items, and the log of each one's chance of being among them. The device draws them."""
        return self._from(self.edges.new_empty(()).uniform_(_MARGIN, 1 - _MARGIN, generator=generator))

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for the host, drawn by `rng`."""
        items, log_chance = self._from(self.rng.uniform(_MARGIN, 1 - _MARGIN))
        return items.numpy(), log_chance.numpy()

    def _from(self, offset: Tensor | float) -> tuple[Tensor, Tensor]:
        points = torch.arange(self.size, dtype=torch.float64, device=self.edges.device) + offset
        picked = torch.searchsorted(self.edges, points)
        return self.items[picked], self.log_chance[picked]

    def _shuffled(self) -> list[Tensor]:
        order = self.rng.permutation(len(self._weighted))
        chance = self._chance[order]
        columns = (self._weighted[order], np.cumsum(chance), np.log(chance, dtype=np.float32))
        return [torch.from_numpy(column) for column in columns]
