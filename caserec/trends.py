"""Snapshots of item trends. One function moves them on, for training, evaluation and `refresh` alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from caserec.dataset import Dataset
from caserec.histories import Histories, Vocabulary
from caserec.units import DAY, HOUR, MINUTE

HALF_LIFE_HOURS = (0.25, 1.0, 4.0, 24.0, 168.0, np.inf)
_DECAY_PER_MICROSECOND = 1 / (np.array(HALF_LIFE_HOURS) * HOUR)
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Snapshot:
    """What was known of each item just before `time`. A log without time has every row at time 0."""

    items: Vocabulary
    time: int
    impressions: np.ndarray  # [half-lives, items], decayed to `time`
    clicks: np.ndarray
    first_seen: np.ndarray
    features: pa.Table | None = None

    @classmethod
    def empty(cls, items: Vocabulary, features: pa.Table | None = None) -> Self:
        counts = np.zeros((len(HALF_LIFE_HOURS), len(items)))
        return cls(items, -NEVER // 2, counts, counts, np.full(len(items), NEVER), features)

    @cached_property
    def known(self) -> np.ndarray:
        """The catalogue: items that have been shown."""
        return self.first_seen != NEVER

    @cached_property
    def unknown_items(self) -> np.ndarray:
        return np.flatnonzero(~self.known)

    @property
    def catalogue_size(self) -> int:
        return len(self.items) - len(self.unknown_items)

    @cached_property
    def click_rate(self) -> float:
        return float((self.clicks[-1].sum() + 1) / (self.impressions[-1].sum() + 2))

    def widened(self, items: Vocabulary) -> Self:
        """The same counts over a vocabulary that starts with this snapshot's."""
        added = (0, len(items) - len(self.items))
        return replace(
            self,
            items=items,
            impressions=np.pad(self.impressions, ((0, 0), added)),
            clicks=np.pad(self.clicks, ((0, 0), added)),
            first_seen=np.pad(self.first_seen, added, constant_values=NEVER),
        )


@dataclass(frozen=True)
class Events:
    time: np.ndarray  # sorted
    item: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray | None, item: np.ndarray, rows: np.ndarray) -> Self:
        if time is None:
            return cls(np.zeros(np.count_nonzero(rows), np.int64), item[rows])
        time = time[rows]
        order = np.argsort(time, kind="stable")
        return cls(time[order], item[rows][order])

    def between(self, since: int, until: int) -> "Events":
        span = slice(*np.searchsorted(self.time, [since, until]))
        return Events(self.time[span], self.item[span])

    def added_to(self, counts: np.ndarray, since: int, until: int) -> np.ndarray:
        """Counts as of `since`, decayed to `until`, plus the events between the two."""
        new = self.between(since, until)
        counts = counts * np.exp2(float(since - until) * _DECAY_PER_MICROSECOND)[:, None]
        for total, decay in zip(counts, _DECAY_PER_MICROSECOND, strict=True):
            np.add.at(total, new.item, np.exp2((new.time - until) * decay))
        return counts


class Timeline:
    """The marked rows of a log as impressions and clicks in time order."""

    def __init__(self, histories: Histories, rows: np.ndarray, origin: Snapshot) -> None:
        click_time = histories.time if histories.feedback_time is None else histories.feedback_time
        self.impressions = Events.of(histories.time, histories.item, rows)
        self.clicks = Events.of(click_time, histories.item, rows & histories.clicked)
        self.origin = origin

    @classmethod
    def of(cls, dataset: Dataset, rows: np.ndarray | None = None) -> Self:
        """Logged rows only: random exposure is kept for judging models."""
        rows = ~dataset.random if rows is None else rows & ~dataset.random
        return cls(dataset.histories, rows, Snapshot.empty(dataset.items, dataset.features))

    def advance(self, snapshot: Snapshot, until: int) -> Snapshot:
        shown = self.impressions.between(snapshot.time, until)
        first_seen = snapshot.first_seen.copy()
        np.minimum.at(first_seen, shown.item, shown.time)
        return replace(
            snapshot,
            time=until,
            impressions=shown.added_to(snapshot.impressions, snapshot.time, until),
            clicks=self.clicks.added_to(snapshot.clicks, snapshot.time, until),
            first_seen=first_seen,
        )

    def replay(self, times: Iterable[int], start: Snapshot | None = None) -> Iterator[Snapshot]:
        snapshot = start or self.origin
        for time in times:
            snapshot = self.advance(snapshot, int(time))
            yield snapshot

    def latest(self) -> Snapshot:
        """The snapshot that covers every row."""
        ends = [int(events.time[-1]) + 1 for events in (self.impressions, self.clicks) if len(events.time)]
        shown = self.impressions.time
        if len(shown) and shown[0] % MINUTE == 0 and shown[0] and not ((shown - shown[0]) % DAY).any():
            ends.append(int(shown[-1]) + DAY)  # a log of dates: training read each day's counts a day later
        return self.advance(self.origin, max([self.origin.time, *ends]))
