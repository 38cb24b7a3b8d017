"""Held-out impressions, each with the history from strictly before its slate."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from caserec.dataset import TRAIN, Dataset
from caserec.histories import Requests
from caserec.trends import Snapshot, Timeline

CASES_PER_USER = 50  # the latest; so that no robot outweighs everyone else


class Replay:
    """The snapshots that evaluation may read: what production would have had, and nothing fresher."""

    def __init__(self, dataset: Dataset, cadence: int) -> None:
        self.dataset, self.cadence = dataset, cadence
        self.training_timeline = Timeline.of(dataset, dataset.split == TRAIN)

    @cached_property
    def timeline(self) -> Timeline:
        """Split by user, held-out users never count towards trends."""
        return Timeline.of(self.dataset) if self.dataset.split_by_time else self.training_timeline

    @cached_property
    def end_of_training(self) -> Snapshot:
        if self.dataset.split_by_time:
            timeline = self.training_timeline
            return timeline.advance(timeline.origin, self.dataset.profile["split"]["validation_from"])
        return self.training_timeline.latest()

    @cached_property
    def slate_starts(self) -> np.ndarray:
        return self.dataset.histories.slate_starts()

    def periods(self, now: np.ndarray | None, count: int) -> Iterator[tuple[np.ndarray, Snapshot]]:
        """The requests that read each snapshot, oldest snapshot first."""
        if now is None:
            yield np.arange(count), self.end_of_training
            return
        ticks = now // self.cadence * self.cadence
        if self.dataset.split_by_time:
            ticks = np.maximum(ticks, self.end_of_training.time)  # a run makes a snapshot of its own
        order = np.argsort(ticks, kind="stable")
        times, first = np.unique(ticks[order], return_index=True)
        start = self.end_of_training if self.dataset.split_by_time else self.timeline.origin
        yield from zip(np.split(order, first[1:]), self.timeline.replay(times, start), strict=False)


@dataclass(frozen=True)
class Cases:
    replay: Replay
    rows: np.ndarray

    @classmethod
    def of(cls, replay: Replay, marked: np.ndarray, limit: int) -> "Cases":
        rows = np.flatnonzero(marked)
        # The order within a slate follows the run's seed, which must not change the cases.
        rows = rows[np.lexsort((replay.dataset.histories.item[rows], replay.slate_starts[rows]))]
        user = replay.dataset.owners(rows)
        later_rows_of_user = np.searchsorted(user, user, side="right") - 1 - np.arange(len(rows))
        return cls(replay, rows[later_rows_of_user < CASES_PER_USER]).sample(limit)

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, which: np.ndarray) -> "Cases":
        return replace(self, rows=self.rows[which])

    def sample(self, limit: int) -> "Cases":
        """At most `limit` cases, the same whatever the run's seed."""
        if len(self) <= limit:
            return self
        return self.select(np.sort(np.random.default_rng(0).choice(len(self), limit, replace=False)))

    def in_few_periods(self, limit: int) -> "Cases":
        """The cases of at most `limit` snapshots, evenly spread: each costs a pass over the items."""
        if self.requests.now is None:
            return self
        periods, period = np.unique(self.requests.now // self.replay.cadence, return_inverse=True)
        return self.select(period % (len(periods) // (limit + 1) + 1) == 0)

    @cached_property
    def users(self) -> np.ndarray:
        return self.replay.dataset.owners(self.rows)

    @cached_property
    def requests(self) -> Requests:
        histories = self.replay.dataset.histories
        before = replace(
            histories, start=histories.start[self.users], end=self.replay.slate_starts[self.rows]
        )
        return Requests(before, None if histories.time is None else histories.time[self.rows])

    @property
    def items(self) -> np.ndarray:
        return self.replay.dataset.histories.item[self.rows]

    @property
    def clicked(self) -> np.ndarray:
        return self.replay.dataset.histories.clicked[self.rows]

    def periods(self) -> Iterator[tuple[np.ndarray, Requests, Snapshot]]:
        for which, snapshot in self.replay.periods(self.requests.now, len(self)):
            yield which, self.requests.select(which), snapshot

    def digest(self) -> str:
        """Equal for two runs only if their figures can be compared case by case."""
        profile = self.replay.dataset.profile
        identity = f"{profile['fingerprint']} {profile['split']['by']} {self.replay.cadence}"
        return hashlib.sha256(identity.encode() + np.stack([self.users, self.items]).tobytes()).hexdigest()
