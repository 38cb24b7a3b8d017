"""Who asks for a slate, when, and of what size. None of it depends on what they are shown."""

from collections.abc import Iterator

import numpy as np

from caserec.demo.arrays import draw, places_in_runs, starts
from caserec.demo.kinds import Kind
from caserec.units import DAY, HOUR, SECOND

RANDOM_SHARE = 0.05
NEWCOMER_SHARE = 0.2
TRAFFIC_BY_HOUR = 1.3 - np.cos((np.arange(24) - 5) * 2 * np.pi / 24)


class Schedule:
    """One entry per slate, in time order. No two slates share a time."""

    def __init__(self, kind: Kind, rng: np.random.Generator) -> None:
        self.kind = kind
        sizes = _slate_sizes(kind, rng)
        users, times = _visits(kind, rng, len(sizes))
        order = np.argsort(times, kind="stable")
        numbers = np.arange(len(order))
        self.time = np.maximum.accumulate(times[order] - numbers) + numbers
        self.user = users[order]
        self.size = sizes[order]
        self.is_random = rng.random(len(order)) < RANDOM_SHARE

    def ticks(self) -> Iterator[tuple[int, list[np.ndarray]]]:
        """Each tick's time, and its slates in batches: every user's first, then every user's second..."""
        tick = self.time // self.kind.tick
        for slates in _split_where_changes(np.arange(len(tick)), tick):
            by_user = slates[np.argsort(self.user[slates], kind="stable")]
            turn = places_in_runs(np.unique(self.user[slates], return_counts=True)[1])
            order = np.argsort(turn, kind="stable")
            yield int(tick[slates[0]]) * self.kind.tick, _split_where_changes(by_user[order], turn[order])


def _split_where_changes(values: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.flatnonzero(np.diff(keys)) + 1)


def _slate_sizes(kind: Kind, rng: np.random.Generator) -> np.ndarray:
    smallest, largest = kind.slate_sizes
    sizes = rng.integers(smallest, largest + 1, kind.impressions // smallest + 1)
    sizes = np.minimum(sizes, kind.impressions - starts(sizes))
    return sizes[sizes > 0]


def _visits(kind: Kind, rng: np.random.Generator, slates: int) -> tuple[np.ndarray, np.ndarray]:
    """The user and time of each slate. Slates come in sessions, and every user has at least one."""
    sessions = max(kind.users, round(slates / kind.slates_per_session))
    breaks = np.sort(rng.choice(slates - 1, sessions - 1, replace=False)) + 1
    lengths = np.diff(breaks, prepend=0, append=slates)

    is_newcomer = rng.random(kind.users) < NEWCOMER_SHARE
    first_day = is_newcomer * rng.integers(0, kind.days, kind.users)
    activity = rng.lognormal(0, 1.0, kind.users) * (kind.days - first_day)
    user = np.concatenate([np.arange(kind.users), draw(rng, activity, sessions - kind.users)])

    day = rng.integers(first_day[user], kind.days)
    opening = day * DAY + draw(rng, TRAFFIC_BY_HOUR, sessions) * HOUR + rng.integers(0, HOUR, sessions)
    elapsed = np.cumsum((rng.lognormal(0, 0.8, slates) * 45 * SECOND).astype(np.int64))
    times = elapsed + np.repeat(opening - elapsed[starts(lengths)], lengths)
    return np.repeat(user, lengths), times % kind.duration
