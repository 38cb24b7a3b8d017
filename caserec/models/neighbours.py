"""Items that are shown and clicked near one another. Counts remember what a rare item's vector cannot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from caserec.histories import UNKNOWN, Histories

_NEIGHBOURS = 64  # kept for each item
_REACH = 20  # impressions apart that still count as near
_RECENT = 50  # impressions of a history that are looked up
_SHRINK = 20  # impressions' worth of doubt about a rare item's counts
_MAX_ROWS = 1_500_000


@dataclass(frozen=True)
class Neighbours:
    """[items + 1, neighbours]: how many times likelier each neighbour is near the item than anywhere."""

    item: Tensor
    lift: Tensor

    @classmethod
    def none(cls, items: int) -> Self:
        return cls(torch.zeros(items + 1, 0, dtype=torch.int32), torch.zeros(items + 1, 0))

    @classmethod
    def count(cls, histories: Histories, ids: np.ndarray, items: int) -> Self:
        """`ids` turns the histories' item codes into the model's."""
        rows, owner = histories.sample_rows(_MAX_ROWS).rows()
        known = ids[histories.item[rows]] != UNKNOWN
        rows, owner = rows[known], owner[known]
        item, clicked = ids[histories.item[rows]].astype(np.int64), histories.clicked[rows].astype(np.int64)
        # One sortable integer for each pair: its lower item, its higher item, and how many were clicked.
        keys = []
        for apart in range(1, _REACH + 1):
            one, other = item[apart:], item[:-apart]
            key = (
                np.minimum(one, other) << 32
                | np.maximum(one, other) << 2
                | clicked[apart:] + clicked[:-apart]
            )
            keys.append(key[(owner[apart:] == owner[:-apart]) & (one != other)])
        key = np.concatenate(keys)
        key.sort()
        first = np.flatnonzero(np.diff(key >> 2, prepend=-1))
        if not len(first):
            return cls.none(items)
        together = np.tile(np.add.reduceat((1 << (key & 3)).astype(np.float32), first), 2)
        low, high = (key[first] >> 32).astype(np.int32), (key[first] >> 2 & 0x3FFFFFFF).astype(np.int32)
        source, target = np.concatenate([low, high]), np.concatenate([high, low])
        total = (np.bincount(source, together, items) + 2 * _SHRINK * _REACH).astype(np.float32)
        # Ranked between raw count and lift, which would keep only the popular or only flukes.
        strength = (together / np.sqrt(total[target])).view(np.int32)
        order = np.argsort(source.astype(np.int64) << 32 | (0x7FFFFFFF - strength))
        place = np.arange(len(order)) - np.searchsorted(source[order], np.arange(items))[source[order]]
        kept, place = order[place < _NEIGHBOURS], place[place < _NEIGHBOURS]
        table, lift = (
            np.zeros((items + 1, _NEIGHBOURS), np.int32),
            np.zeros((items + 1, _NEIGHBOURS), np.float32),
        )
        table[source[kept], place] = target[kept]
        lift[source[kept], place] = (
            together[kept] * together.sum() / total[source[kept]] / total[target[kept]]
        )
        return cls(torch.from_numpy(table), torch.from_numpy(lift))

    def renumbered(self, ids: Tensor) -> "Neighbours":
        """For a catalogue whose items have these IDs in the model. A neighbour that it lacks drops out."""
        codes = torch.full((len(self.item),), UNKNOWN, dtype=torch.int32)
        codes[ids] = torch.arange(len(ids), dtype=torch.int32)
        item = codes[self.item[ids]]
        return Neighbours(item.clamp(min=0), self.lift[ids] * (item != UNKNOWN))

    def ties(self, histories: Histories) -> "Ties":
        rows, owner = histories.last(_RECENT).rows()
        recency, clicked = (histories.end[owner] - rows) ** -0.5, histories.clicked[rows]
        items, seen = len(self.item) - 1, histories.item[rows]
        cells = self.item.numpy().take(seen, axis=0) + owner[:, None] * items
        lift, tied = self.lift.numpy().take(seen, axis=0), []
        totals = np.zeros((2, len(histories) * items), np.float32)
        for total, weight, among in zip(
            totals, (recency * (1 + clicked), recency * clicked), (slice(None), clicked), strict=True
        ):
            share = (weight / (np.bincount(owner, weight)[owner] + 1)).astype(np.float32)
            tied.append(cells[among].ravel())
            np.add.at(total, tied[-1], (share[among, None] * lift[among]).ravel())
        return Ties(tied, totals)


@dataclass(frozen=True)
class Ties:
    """Each item's tie to a history's recent impressions, and to its recent clicks."""

    cells: list[np.ndarray]  # where each is not zero
    totals: np.ndarray

    def add_to(self, scores: np.ndarray, weights: np.ndarray) -> None:
        for cells, total, weight in zip(self.cells, self.totals, weights, strict=True):
            added = np.log1p(total.take(cells))
            added *= weight
            added += scores.take(cells)
            scores[cells] = added  # a cell that comes twice counts once

    def features(self, cells: np.ndarray) -> np.ndarray:
        return np.log1p(self.totals.take(cells, axis=1))
