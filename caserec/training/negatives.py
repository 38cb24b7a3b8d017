"""Samples of distinct items whose chances of inclusion are known exactly."""

import numpy as np


class ItemSampler:
    """Systematic sampling in proportion to weight. Items heavy enough are in every sample.

    With no more weighted items than `size`, every sample is all of them, and a softmax over it is exact.
    """

    def __init__(self, weights: np.ndarray, size: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.items = rng.permutation(np.flatnonzero(weights))
        self.size = min(size, len(self.items))
        weights = weights[self.items]
        heaviest_first = np.sort(weights)[::-1]
        remaining = np.cumsum(heaviest_first[::-1])[::-1][: self.size]
        scales = (self.size - np.arange(self.size)) / remaining
        first_uncertain = np.argmax(heaviest_first[: self.size] * scales <= 1 + 1e-9)
        self.chance = np.minimum(weights * scales[first_uncertain], 1)
        self.edges = np.cumsum(self.chance)

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The items, and the log of each one's chance of being among them."""
        points = np.arange(self.size) + self.rng.uniform(1e-6, 1 - 1e-6)
        picked = np.searchsorted(self.edges, points)
        return self.items[picked], np.log(self.chance[picked], dtype=np.float32)
