"""Ragged impression arrays and the item vocabulary: the one type that models read."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

UNKNOWN = -1  # the code of an ID that a vocabulary lacks; it indexes a table's last, spare row

_SAMPLED_LENGTH = 2000


class Vocabulary:
    """Text IDs and their codes, which count from 0."""

    def __init__(self, ids: pa.Array | pa.ChunkedArray | Sequence[str]) -> None:
        self.ids: pa.Array = text_array(ids)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self.ids.to_pylist())}

    @cached_property
    def hashes(self) -> np.ndarray:
        """Of each ID's text, and 0 for `UNKNOWN`. Unlike codes, they do not depend on the other IDs."""
        return np.array([*(zlib.crc32(text.encode()) for text in self.ids.to_pylist()), 0], dtype=np.int64)

    def encode(self, ids: pa.Array | pa.ChunkedArray | Sequence[str | None]) -> np.ndarray:
        texts = text_array(ids)
        # Arrow hashes the whole vocabulary on each call, which a short request should not pay for.
        if len(texts) * 10 < len(self):
            return np.array([self._codes.get(text, UNKNOWN) for text in texts.to_pylist()], dtype=np.int32)
        return pc.index_in(texts, value_set=self.ids).fill_null(UNKNOWN).to_numpy().copy()

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """An object array of the same shape, with None for `UNKNOWN`."""
        flat = pa.array(codes.ravel(), mask=codes.ravel() == UNKNOWN)
        return self.ids.take(flat).to_numpy(zero_copy_only=False).reshape(codes.shape)

    def extended(self, other: "Vocabulary") -> "Vocabulary":
        """This vocabulary, with its codes, followed by the IDs that only the other has."""
        return Vocabulary(pa.concat_arrays([self.ids, other.ids.filter(self.encode(other.ids) == UNKNOWN)]))


def text_array(ids: pa.Array | pa.ChunkedArray | Sequence[str | None]) -> pa.Array:
    if isinstance(ids, pa.ChunkedArray):
        ids = ids.combine_chunks()
    return ids.cast(pa.string()) if isinstance(ids, pa.Array) else pa.array(ids, pa.string())


def ranges(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index in each `start:end`, laid end to end, and which range each came from."""
    length = end - start
    owner = np.repeat(np.arange(len(start)), length)
    return np.arange(len(owner)) + (end - np.cumsum(length))[owner], owner


@dataclass(frozen=True)
class Histories:
    """History `h` is rows `start[h]:end[h]`, oldest first. Histories may share rows, so views are free."""

    start: np.ndarray
    end: np.ndarray
    item: np.ndarray
    clicked: np.ndarray
    feedback: np.ndarray
    opens_slate: np.ndarray
    time: np.ndarray | None = None  # microseconds, UTC
    feedback_time: np.ndarray | None = None  # when a click became visible, if later than its impression
    target: np.ndarray | None = None  # rows that training may predict
    simulated_click: np.ndarray | None = None  # only counterfactual histories have it: the click's weight

    def __len__(self) -> int:
        return len(self.start)

    @property
    def lengths(self) -> np.ndarray:
        return self.end - self.start

    @cached_property
    def click_rows(self) -> np.ndarray:
        return np.flatnonzero(self.clicked)

    def columns(self) -> dict[str, np.ndarray]:
        values = {column.name: getattr(self, column.name) for column in fields(self)[2:]}
        return {name: column for name, column in values.items() if column is not None}

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of every history, and the history of each."""
        return ranges(self.start, self.end)

    def select(self, which: np.ndarray | slice) -> Self:
        return replace(self, start=self.start[which], end=self.end[which])

    def last(self, count: int) -> Self:
        return replace(self, start=np.maximum(self.start, self.end - count))

    def sample_rows(self, limit: int) -> Self:
        """About `limit` rows at most: the ends of the histories, and then only some of the histories."""
        recent = self.last(_SAMPLED_LENGTH)
        return recent.select(slice(None, None, int(recent.lengths.sum()) // limit + 1))

    def packed(self, keep: np.ndarray | None = None) -> "Histories":
        """A copy in which each history has rows of its own: all of them, or those marked in `keep`."""
        rows, owner = self.rows()
        slate = np.cumsum(self.opens_slate[rows] | (rows == self.start[owner]))
        if keep is not None:
            kept = keep[rows]
            rows, owner, slate = rows[kept], owner[kept], slate[kept]
        columns = {name: column[rows] for name, column in self.columns().items()}
        columns["opens_slate"] = np.diff(slate, prepend=0) > 0
        return Histories.from_lengths(np.bincount(owner, minlength=len(self)), **columns)

    def slate_starts(self) -> np.ndarray:
        """For each row, the first row of its slate: the rows before that are its history."""
        return np.maximum.accumulate(np.where(self.opens_slate, np.arange(len(self.item)), 0))

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, **columns: np.ndarray) -> Self:
        end = np.cumsum(lengths, dtype=np.int64)
        return cls(end - lengths, end, **columns)

    @classmethod
    def concatenate(cls, parts: Sequence["Histories"]) -> Self:
        packed = [part.packed().columns() for part in parts]
        columns = {name: np.concatenate([part[name] for part in packed]) for name in packed[0]}
        return cls.from_lengths(np.concatenate([part.lengths for part in parts]), **columns)


@dataclass(frozen=True)
class Requests:
    """Histories to recommend for, and when each is asked. It has no place for an answer."""

    histories: Histories
    now: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.histories)

    def select(self, which: np.ndarray | slice) -> "Requests":
        return Requests(self.histories.select(which), None if self.now is None else self.now[which])
