"""A request's rows, checked and turned into histories, candidates and exclusions."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caserec.errors import CaserecError, require
from caserec.histories import UNKNOWN, Histories, Vocabulary, text_array

ROLES = ("history", "candidate", "exclude")
HISTORY, CANDIDATE, EXCLUDE = range(3)
_NO_ITEM = len(ROLES)
_NO_TIME = np.iinfo(np.int64).min


class RequestRows:
    """Users are numbered in the order in which they first appear."""

    def __init__(self, table: pa.Table, items: Vocabulary, feedback_names: Sequence[str]) -> None:
        require(table["user_id"].null_count == 0, "user_id: every row needs one")
        self.user_ids, self.user = _numbered(table, "user_id")
        self.item_ids, self.named_item = _numbered(table, "item_id")
        self.item = np.append(items.encode(self.item_ids), np.int32(UNKNOWN))[self.named_item]
        self.slate = _numbered(table, "slate_id")[1]
        self.role = np.where(
            self.named_item == UNKNOWN, _NO_ITEM, _choice(table, "role", ROLES).clip(HISTORY)
        )
        clicked = table["clicked"].cast(pa.int64()).fill_null(-1).to_numpy()
        is_flag = (clicked == 0) | (clicked == 1)
        require(is_flag[self.role == HISTORY].all(), "clicked: every row of a history needs 0 or 1")
        self.clicked = clicked == 1
        feedback = _choice(table, "feedback", feedback_names)
        self.feedback = np.where(feedback == UNKNOWN, self.clicked, feedback).astype(np.uint8)
        self.time = np.full(len(table), _NO_TIME)
        if "timestamp" in table.column_names:
            times = table["timestamp"].cast(pa.timestamp("us"), safe=False)
            self.time = times.cast(pa.int64()).fill_null(_NO_TIME).to_numpy()

    def untimed_users(self) -> np.ndarray:
        """Marks each user with a history row that has no time. Row order is then all that counts."""
        untimed = np.zeros(len(self.user_ids), bool)
        untimed[self.user[(self.role == HISTORY) & (self.time == _NO_TIME)]] = True
        return untimed

    def of(self, users: np.ndarray, role: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows in which the marked users have this role, by user; and each one's place among them."""
        rows = np.flatnonzero(users[self.user] & (self.role == role))
        rows = rows[np.argsort(self.user[rows], kind="stable")]
        return rows, (np.cumsum(users) - 1)[self.user[rows]]

    def histories(self, users: np.ndarray, timed: bool) -> Histories:
        rows, owner = self.of(users, HISTORY)
        clicked, feedback = self.clicked[rows], self.feedback[rows]
        if timed and len(rows):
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


def _numbered(table: pa.Table, column: str) -> tuple[pa.Array, np.ndarray]:
    """A text column's distinct values, and each row's number among them: `UNKNOWN` if null or empty."""
    if column not in table.column_names:
        return text_array([]), np.full(len(table), UNKNOWN)
    encoded = text_array(table[column]).dictionary_encode()
    numbers = encoded.indices.fill_null(UNKNOWN).to_numpy().astype(np.int64)
    if column != "user_id":
        numbers[numbers == pc.index(encoded.dictionary, "").as_py()] = UNKNOWN
    return encoded.dictionary, numbers


def _choice(table: pa.Table, column: str, allowed: Sequence[str]) -> np.ndarray:
    values, numbers = _numbered(table, column)
    codes = []
    for value in values.to_pylist():
        if value and value not in allowed:
            raise CaserecError(f"{column}: {value!r} is not one of {', '.join(allowed)}")
        codes.append(allowed.index(value) if value else UNKNOWN)
    return np.array([*codes, UNKNOWN])[numbers]
