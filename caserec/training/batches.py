"""Cuts a batch of windows and targets from a log that is on the model's device.

The host says every size beforehand, so nothing is sent to the device or read from it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from caserec.config.learning import Architecture
from caserec.models.windows import Places, Windows, cut_windows, gap_buckets


class Shape(NamedTuple):
    windows: int
    positions: int
    earlier: int
    targets: int
    clicks: int


class Cut(NamedTuple):
    """One batch of an epoch's plan."""

    shape: Shape
    spans: Tensor  # a row for each window: its `Places`, then its range of targets and its range of clicks


@dataclass(frozen=True)
class Batch:
    windows: Windows
    first_row: Tensor  # of each window
    # A value for each target impression:
    weight: Tensor  # 1, or 0 for padding
    row: Tensor
    window: Tensor
    position: Tensor
    gap: Tensor
    time: Tensor
    shown: Tensor
    clicked: Tensor
    feedback: Tensor
    # A value for each click to predict:
    click_moment: Tensor  # the target impression from whose moment it is predicted
    click_item: Tensor
    click_weight: Tensor  # 0 for padding
    counterfactual: bool


@dataclass(frozen=True)
class Log:
    """Columns of histories, at their stored widths, and flat tables of what is predicted from them."""

    item: Tensor
    clicked: Tensor
    feedback: Tensor
    time: Tensor | None
    click_rows: Tensor
    context_end: Tensor
    target_row: Tensor  # ascending
    # For each click to predict:
    click_moment: Tensor  # an entry of `target_row`, ascending
    click_row: Tensor
    click_weight: Tensor
    counterfactual: bool

    def batch(self, cut: Cut, architecture: Architecture) -> Batch:
        shape, (*bounds, first_target, end_target, first_click, end_click) = cut.shape, cut.spans.unbind(1)
        places, size = Places(*bounds), (shape.positions, shape.earlier)
        target, window, is_target, shift = _laid_end_to_end(first_target, end_target, shape.targets)
        click, click_window, is_click, _ = _laid_end_to_end(first_click, end_click, shape.clicks)
        row = self.target_row[target].long()
        position = (self.context_end[row] - places.first[window]).clamp(min=0) * is_target
        time = None if self.time is None else self.time[row]
        return Batch(
            cut_windows(self, places, size, self.feedback[places.end], architecture),
            first_row=places.first,
            weight=is_target.float(),
            row=row,
            window=window,
            position=position,
            gap=gap_buckets(self, places.start[window], places.first[window] + position, time),
            time=torch.zeros_like(row) if time is None else time,
            shown=self.item[row].long(),
            clicked=self.clicked[row],
            feedback=self.feedback[row].long(),
            click_moment=(self.click_moment[click] - shift[click_window]) * is_click,
            click_item=self.item[self.click_row[click]].long(),
            click_weight=self.click_weight[click].float() * is_click,
            counterfactual=self.counterfactual,
        )


def _laid_end_to_end(first: Tensor, end: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Every index in each `first:end`, then zeros up to `size`; the range of each; which are not padding.

    Last, for each range, how far its indices are ahead of their places.
    """
    filled, place = (end - first).cumsum(0), torch.arange(size, device=first.device)
    owner, shift = torch.searchsorted(filled, place, right=True).clamp(max=len(first) - 1), end - filled
    real = place < filled[-1]
    return (place + shift[owner]) * real, owner, real, shift
