"""Stretches of histories as the padded tensors that a network reads."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from caserec.config.learning import Architecture
from caserec.histories import UNKNOWN, Histories

NO_GAP = 0  # the bucket for a time that is not known
_GAP_EDGES = 1e6 * np.array([10, 60, 300, 1800, 3 * 3600, 12 * 3600, 48 * 3600, 7 * 86400])
GAP_BUCKETS = len(_GAP_EDGES) + 2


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


def gap_buckets(histories: Histories, start: np.ndarray, end: np.ndarray, now: np.ndarray | None) -> Tensor:
    """Buckets of the time from the last row of each `start:end` until `now`."""
    if histories.time is None or now is None:
        return torch.full(end.shape, NO_GAP)
    buckets = 1 + np.searchsorted(_GAP_EDGES, now - read_rows(histories.time, end - 1, end > start))
    return torch.from_numpy(np.where(end > start, buckets, NO_GAP))


def padded_positions(impressions: np.ndarray, architecture: Architecture) -> np.ndarray:
    """Windows come in few shapes, since matrix libraries compile a kernel for each shape they meet."""
    multiple = np.where(impressions < 32, 4, 8)
    return np.minimum((impressions // multiple + 1) * multiple, architecture.steps)


def cut_windows(
    histories: Histories,
    start: np.ndarray,
    first: np.ndarray,
    end: np.ndarray,
    final_feedback: np.ndarray,
    architecture: Architecture,
) -> Windows:
    """Rows `first:end` of histories that begin at `start`."""
    rows = first[:, None] + np.arange(padded_positions((end - first).max(initial=0), architecture) - 1)
    inside = rows < end[:, None]
    earlier, earlier_mask = _earlier_rows(histories, start, first, architecture)
    times = None if histories.time is None else read_rows(histories.time, rows, inside)
    return Windows(
        item=torch.from_numpy(read_rows(histories.item, rows, inside, UNKNOWN)),
        feedback=torch.from_numpy(read_rows(histories.feedback, rows, inside)),
        gap=gap_buckets(histories, start[:, None], np.where(inside, rows, 0), times),
        length=torch.from_numpy(end - first),
        earlier_item=torch.from_numpy(read_rows(histories.item, earlier, earlier_mask, UNKNOWN)),
        earlier_feedback=torch.from_numpy(read_rows(histories.feedback, earlier, earlier_mask)),
        earlier_mask=torch.from_numpy(earlier_mask),
        final_feedback=torch.from_numpy(final_feedback.astype(np.int64)),
    )


def latest_windows(histories: Histories, architecture: Architecture) -> Windows:
    """The end of each history, with a click as the wanted outcome (section 3.2.2)."""
    first = histories.last(architecture.steps - 1).start
    return cut_windows(histories, histories.start, first, histories.end, np.ones_like(first), architecture)


def _earlier_rows(
    histories: Histories, start: np.ndarray, first: np.ndarray, architecture: Architecture
) -> tuple[np.ndarray, np.ndarray]:
    if architecture.tokeniser in ("decision", "state-action"):
        rows = first[:, None] + np.arange(-architecture.state_length, 0)
        return rows, rows >= start[:, None]
    low, high = np.searchsorted(histories.click_rows, [start, first])
    clicks = high[:, None] + np.arange(-min((high - low).max(initial=0), architecture.earlier_clicks), 0)
    mask = clicks >= low[:, None]
    return read_rows(histories.click_rows, clicks, mask), mask


def read_rows(column: np.ndarray, rows: np.ndarray, mask: np.ndarray, padding: int = 0) -> np.ndarray:
    values = np.full(rows.shape, padding, dtype=np.int64)
    values[mask] = column[rows[mask]]
    return values
