"""A request's rows, checked and turned into histories, candidates and exclusions."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from caserec.errors import CaserecError, require
from caserec.histories import UNKNOWN, Histories, Vocabulary

# Lists and NumPy arrays of one length. For a short request, Arrow's calls would cost more than their work.
# Text is a list with None for a blank, `clicked` is integers, and `timestamp` is instants or `NO_TIME`.
Columns = Mapping[str, Any]

ROLES = ("history", "candidate", "exclude")
HISTORY, CANDIDATE, EXCLUDE = range(3)
NO_TIME = np.iinfo(np.int64).min  # NumPy's NaT
_NO_ITEM = len(ROLES)


class RequestRows:
    """Users are numbered in the order in which they first appear."""

    def __init__(self, columns: Columns, items: Vocabulary, feedback_names: Sequence[str]) -> None:
        self.user_ids, self.user = _numbered(columns, "user_id", blanks=(None,))
        require(UNKNOWN not in self.user, "user_id: every row needs one")
        self.item_ids, self.named_item = _numbered(columns, "item_id")
        self.item = items.encode([*self.item_ids, None])[self.named_item]
        self.slate = _numbered(columns, "slate_id")[1]
        self.role = np.maximum(_choice(columns, "role", ROLES), HISTORY)
        self.role[self.named_item == UNKNOWN] = _NO_ITEM
        clicked = np.asarray(columns["clicked"], np.int64)
        self.clicked = clicked == 1
        is_flag = self.clicked == clicked
        require(is_flag[self.role == HISTORY].all(), "clicked: every row of a history needs 0 or 1")
        feedback = _choice(columns, "feedback", feedback_names)
        self.feedback = np.where(feedback == UNKNOWN, self.clicked, feedback).astype(np.uint8)
        self.time = np.full(len(self.user), columns.get("timestamp", NO_TIME), np.int64)

    def untimed_users(self) -> np.ndarray:
        """Marks each user with a history row that has no time. Row order is then all that counts."""
        untimed = np.zeros(len(self.user_ids), bool)
        untimed[self.user[(self.role == HISTORY) & (self.time == NO_TIME)]] = True
        return untimed

    def of(self, users: np.ndarray, role: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows in which the marked users have this role, by user; and each one's place among them."""
        rows = np.flatnonzero(users[self.user] & (self.role == role))
        rows = rows[np.argsort(self.user[rows], kind="stable")]
        return rows, (np.cumsum(users) - 1)[self.user[rows]]

    def histories(self, users: np.ndarray, timed: bool) -> Histories:
        rows, owner = self.of(users, HISTORY)
        clicked, feedback = self.clicked[rows], self.feedback[rows]
        # Most requests are in order of time already, with no two rows at one time.
        if timed and not ((np.diff(self.time[rows]) > 0) | (np.diff(owner) > 0)).all():
            # The same user, item and time twice is one impression, clicked if either row was.
            keys = np.stack([self.named_item[rows], self.time[rows], owner])
            order = np.lexsort(keys)
            first = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(0)))
            clicked, feedback = (np.maximum.reduceat(column[order], first) for column in (clicked, feedback))
            rows, owner = rows[order[first]], owner[order[first]]
        slate, time = self.slate[rows], self.time[rows]
        joins = (slate[1:] == slate[:-1]) & (slate[1:] != UNKNOWN)
        if timed:
            joins |= time[1:] == time[:-1]
        opens_slate = np.ones(len(rows), bool)
        opens_slate[1:] = ~joins | (owner[1:] != owner[:-1])
        columns = {"time": time[opens_slate][np.cumsum(opens_slate) - 1]} if timed else {}
        return Histories.from_lengths(
            np.bincount(owner, minlength=np.count_nonzero(users)),
            item=self.item[rows],
            clicked=clicked,
            feedback=feedback,
            opens_slate=opens_slate,
            **columns,
        )


def _numbered(
    columns: Columns, name: str, blanks: tuple[str | None, ...] = (None, "")
) -> tuple[list[str], np.ndarray]:
    """A text column's distinct values, and each row's number among them: `UNKNOWN` for a blank."""
    if name not in columns:
        return [], np.full(len(columns["user_id"]), UNKNOWN)
    texts = columns[name]
    distinct = [text for text in dict.fromkeys(texts) if text not in blanks]
    numbers = dict(zip(distinct, count())) | dict.fromkeys(blanks, UNKNOWN)
    return distinct, np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))


def _choice(columns: Columns, name: str, allowed: Sequence[str]) -> np.ndarray:
    values, numbers = _numbered(columns, name)
    for value in values:
        if value not in allowed:
            raise CaserecError(f"{name}: {value!r} is not one of {', '.join(allowed)}")
    return np.array([*map(allowed.index, values), UNKNOWN])[numbers]
