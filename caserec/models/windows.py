"""Stretches of histories as the padded tensors that a network reads.

The same lines cut them from NumPy's arrays, which answer one request soonest, and from tensors, which
training keeps on its device. They use only what the two libraries spell alike.
"""

from dataclasses import dataclass, fields, replace
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from caserec.config.learning import Architecture
from caserec.histories import UNKNOWN, Histories

NO_GAP = 0  # the bucket for a time that is not known
_GAP_SECONDS = (10, 60, 300, 1800, 3 * 3600, 12 * 3600, 48 * 3600, 7 * 86400)
GAP_BUCKETS = len(_GAP_SECONDS) + 2

Array = Any  # NumPy's or torch's, and the same kind throughout a call


class Columns(Protocol):
    """What windows are cut from: `Histories`, or its columns on a device."""

    @property
    def item(self) -> Array: ...
    @property
    def feedback(self) -> Array: ...
    @property
    def time(self) -> Array | None: ...
    @property
    def click_rows(self) -> Array: ...


class Places(NamedTuple):
    """Windows over rows `first:end` of histories that begin at `start`."""

    start: Array
    first: Array
    end: Array
    # What each reads from before it: rows for the paper's encoder, and otherwise entries of `click_rows`.
    first_earlier: Array
    end_earlier: Array


@dataclass(frozen=True)
class Windows:
    """Position `p` of a window has seen its first `p` impressions, and whatever came before it."""

    item: Tensor  # [windows, impressions], padded on the right
    feedback: Tensor
    gap: Tensor  # bucket of the time since the impression before
    length: Tensor  # [windows]
    earlier_item: Tensor  # [windows, earlier]: rows from before the window, padded on the left
    earlier_feedback: Tensor
    earlier_mask: Tensor
    final_feedback: Tensor  # [windows]: its reward ends the return-to-go

    def to(self, device: torch.device) -> Self:
        return replace(
            self, **{field.name: sent(getattr(self, field.name), device) for field in fields(self)}
        )


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory a copy joins the GPU's queue. From any other, the host waits for that to empty."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def library(array: Array) -> ModuleType:
    return np if isinstance(array, np.ndarray) else torch


@cache
def _gap_edges(arrays: ModuleType, device: Any) -> Array:
    return arrays.asarray(_GAP_SECONDS, device=device) * 1_000_000


def gap_buckets(columns: Columns, start: Array, end: Array, now: Array | None) -> Tensor:
    """Buckets of the time from the last row of each `start:end` until `now`."""
    arrays = library(end)
    if columns.time is None or now is None:
        return _tensor(arrays.full_like(end, NO_GAP, dtype=arrays.int64))
    known = end > start
    waited = now - read_rows(columns.time, end - 1, known)
    return _tensor(
        arrays.where(known, 1 + arrays.searchsorted(_gap_edges(arrays, end.device), waited), NO_GAP)
    )


def padded_positions(impressions: np.ndarray, architecture: Architecture) -> np.ndarray:
    """Windows come in few shapes, since matrix libraries compile a kernel for each shape they meet."""
    multiple = np.where(impressions < 32, 4, 8)
    return np.minimum((impressions // multiple + 1) * multiple, architecture.steps)


def place_windows(
    histories: Histories, start: np.ndarray, first: np.ndarray, end: np.ndarray, architecture: Architecture
) -> Places:
    if architecture.has_state_encoder:
        return Places(start, first, end, np.maximum(start, first - architecture.state_length), first)
    low, high = np.searchsorted(histories.click_rows, [start, first])
    return Places(start, first, end, np.maximum(low, high - architecture.earlier_clicks), high)


def most_earlier(architecture: Architecture) -> int:
    return architecture.state_length if architecture.has_state_encoder else architecture.earlier_clicks


def window_size(places: Places, architecture: Architecture) -> tuple[int, int]:
    """The positions, and the earlier rows, that hold any of these windows."""
    positions = int(padded_positions((places.end - places.first).max(initial=0), architecture))
    if architecture.has_state_encoder:
        return positions, architecture.state_length
    return positions, int((places.end_earlier - places.first_earlier).max(initial=0))


def cut_windows(
    columns: Columns, places: Places, size: tuple[int, int], final_feedback: Array, architecture: Architecture
) -> Windows:
    """No shape depends on a value in an array, so a device need not be asked for any."""
    start, first, end, first_earlier, end_earlier = places
    arrays, (positions, earlier_rows) = library(first), size
    rows = first[:, None] + arrays.arange(positions - 1, device=first.device)
    inside = rows < end[:, None]
    earlier = end_earlier[:, None] + arrays.arange(-earlier_rows, 0, device=first.device)
    earlier_mask = earlier >= first_earlier[:, None]
    if not architecture.has_state_encoder:
        earlier = read_rows(columns.click_rows, earlier, earlier_mask)
    times = None if columns.time is None else read_rows(columns.time, rows, inside)
    return Windows(
        item=_tensor(read_rows(columns.item, rows, inside, UNKNOWN)),
        feedback=_tensor(read_rows(columns.feedback, rows, inside)),
        gap=gap_buckets(columns, start[:, None], rows * inside, times),
        length=_tensor(end - first),
        earlier_item=_tensor(read_rows(columns.item, earlier, earlier_mask, UNKNOWN)),
        earlier_feedback=_tensor(read_rows(columns.feedback, earlier, earlier_mask)),
        earlier_mask=_tensor(earlier_mask),
        final_feedback=_tensor(final_feedback).long(),
    )


def latest_windows(histories: Histories, architecture: Architecture) -> Windows:
    """The end of each history, with a click as the wanted outcome (section 3.2.2)."""
    first = np.maximum(histories.start, histories.end - (architecture.steps - 1))
    places = place_windows(histories, histories.start, first, histories.end, architecture)
    size = window_size(places, architecture)
    return cut_windows(histories, places, size, np.ones_like(first), architecture)


def read_rows(column: Array, rows: Array, mask: Array, padding: int = 0) -> Array:
    arrays = library(rows)
    if not len(column):
        return arrays.full_like(rows, padding, dtype=arrays.int64)
    return arrays.where(mask, arrays.asarray(column[rows * mask], dtype=arrays.int64), padding)


def continued(histories: Histories, architecture: Architecture) -> np.ndarray:
    """Marks each history that the next one starts with, so that the next one's window serves both.

    A position sees only those before it, unless it has a return-to-go.
    """
    if architecture.has_state_encoder or len(histories) == 1:
        return np.zeros(len(histories), bool)
    lengths = histories.lengths
    marked = np.append((lengths[:-1] <= lengths[1:]) & (lengths[1:] < architecture.steps), False)
    (shorter,) = marked.nonzero()
    rows, owner = histories.select(shorter).rows()
    twins = rows + np.diff(histories.start)[shorter][owner]
    for column in (histories.item, histories.feedback, histories.time):
        if column is not None:
            marked[shorter[owner[column[rows] != column[twins]]]] = False
    return marked


def _tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array
