"""A round's counterfactuals, in fixed blocks with seeds of their own: sharding cannot change them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from caserec.augmentation.rollout import Rollout
from caserec.histories import Histories, Requests

BLOCK_SEQUENCES = 256
_BLOCK_SCORES = 2**24


@dataclass(frozen=True)
class Round:
    logged: Histories
    items: int
    steps: int  # of the recommender's window
    ratio: float
    seed: int
    number: int

    @cached_property
    def replaced_rows(self) -> np.ndarray:
        """Logged impressions at which sequences branch off, shortest history first, to spare padding."""
        logged = self.logged
        windows = int(np.ceil(logged.lengths / (self.steps - 1)).sum())
        rng = np.random.default_rng([self.seed, self.number])
        drawn = rng.integers(logged.lengths.sum(), size=max(round(self.ratio * windows), 1))
        before = np.cumsum(logged.lengths) - logged.lengths
        history = np.searchsorted(before, drawn, side="right") - 1
        depth = drawn - before[history]
        return (logged.start[history] + depth)[np.argsort(depth, kind="stable")]

    @property
    def block_size(self) -> int:
        return int(np.clip(_BLOCK_SCORES // self.items, 16, BLOCK_SEQUENCES))

    @property
    def blocks(self) -> int:
        return -(-len(self.replaced_rows) // self.block_size)

    def generate(self, rollout: Rollout, blocks: Iterable[int]) -> Iterator[Histories]:
        logged, slate_starts = self.logged, self.logged.slate_starts()
        for block in blocks:
            rows = self.replaced_rows[block * self.block_size : (block + 1) * self.block_size]
            start = logged.start[np.searchsorted(logged.end, rows, side="right")]
            end = np.maximum(slate_starts[rows], start)  # `max_history` may cut into a slate
            prefixes = replace(logged, start=start, end=end).last(2 * self.steps)
            seed = np.random.SeedSequence([self.seed, self.number, block]).generate_state(1)[0]
            now = None if logged.time is None else logged.time[rows]
            generator = torch.Generator().manual_seed(int(seed))
            yield rollout(Requests(prefixes, now), logged.item[rows].astype(np.int64), generator)
