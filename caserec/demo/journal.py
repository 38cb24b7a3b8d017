"""What each user was shown and clicked, and the part of it that they remember at a given time."""

from dataclasses import dataclass

import numpy as np

from caserec.demo.arrays import places_in_runs, starts
from caserec.demo.schedule import Schedule

REMEMBERED_IMPRESSIONS = 100
REMEMBERED_CLICKS = 5


@dataclass(frozen=True)
class Memory:
    """Oldest first, and padded on the left with item -1."""

    shown: np.ndarray  # [cases, REMEMBERED_IMPRESSIONS]
    was_clicked: np.ndarray  # [cases, REMEMBERED_IMPRESSIONS]
    clicks: np.ndarray  # [cases, REMEMBERED_CLICKS]
    click_ages: np.ndarray  # [cases, REMEMBERED_CLICKS]

    def after(self, items: np.ndarray, clicked: np.ndarray, wait: int) -> "Memory":
        """Once each case has been shown one more item, and `wait` has passed."""
        was_clicked, clicks = _pushed(self.was_clicked, clicked), _pushed(self.clicks, items)
        ages = _pushed(self.click_ages, np.zeros_like(items))
        return Memory(
            _pushed(self.shown, items),
            was_clicked,
            np.where(clicked[:, None], clicks, self.clicks),
            np.where(clicked[:, None], ages, self.click_ages) + wait,
        )


def _pushed(rows: np.ndarray, newest: np.ndarray) -> np.ndarray:
    return np.column_stack([rows[:, 1:], newest])


class Journal:
    """A row per impression, by user and then by time, so that a user's past is the rows just above."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        slates = len(schedule.time)
        by_user = np.argsort(schedule.user, kind="stable")
        self._slate_keys = schedule.user[by_user] * slates + by_user
        self._boundaries = np.concatenate([[0], np.cumsum(schedule.size[by_user])])
        self._slate_start = np.empty(slates, np.int64)
        self._slate_start[by_user] = self._boundaries[:-1]
        self._user_start = starts(np.bincount(schedule.user, schedule.size).astype(np.int64))
        self._time = np.repeat(schedule.time[by_user], schedule.size[by_user])
        self.item = np.full(len(self._time), -1, np.int32)
        self.clicked = np.zeros(len(self._time), bool)

    def rows(self, slates: np.ndarray) -> np.ndarray:
        sizes = self._schedule.size[slates]
        return np.repeat(self._slate_start[slates], sizes) + places_in_runs(sizes)

    def record(self, slates: np.ndarray, items: np.ndarray, clicked: np.ndarray) -> None:
        rows = self.rows(slates)
        self.item[rows] = items
        self.clicked[rows] = clicked

    def memory(self, users: np.ndarray, times: np.ndarray) -> Memory:
        """From impressions strictly before `times`."""
        keys = users * len(self._slate_keys) + np.searchsorted(self._schedule.time, times)
        end = self._boundaries[np.searchsorted(self._slate_keys, keys)]
        rows = end[:, None] + np.arange(-REMEMBERED_IMPRESSIONS, 0)
        rows[rows < self._user_start[users, None]] = -1
        was_clicked = self.clicked[rows] & (rows >= 0)
        click_rows = np.sort(np.where(was_clicked, rows, -1))[:, -REMEMBERED_CLICKS:]
        click_ages = np.maximum(times[:, None] - self._time[click_rows], 0)
        return Memory(self._items_at(rows), was_clicked, self._items_at(click_rows), click_ages)

    def _items_at(self, rows: np.ndarray) -> np.ndarray:
        return np.where(rows >= 0, self.item[rows], -1)
