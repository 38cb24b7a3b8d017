"""Histories as batches of windows and the targets that each position predicts. No Python work per row."""

from dataclasses import dataclass

import numpy as np

from caserec.config.learning import ModelSettings
from caserec.histories import Histories, ranges
from caserec.models.windows import Windows, cut_windows, gap_buckets, padded_positions


@dataclass(frozen=True)
class Batch:
    windows: Windows
    first_row: np.ndarray  # of each window
    # A value for each target impression:
    row: np.ndarray
    window: np.ndarray
    position: np.ndarray
    gap: np.ndarray
    time: np.ndarray
    shown: np.ndarray
    clicked: np.ndarray
    feedback: np.ndarray
    # A value for each click to predict:
    click_moment: np.ndarray  # the target impression from whose moment it is predicted
    click_item: np.ndarray
    click_weight: np.ndarray
    counterfactual: bool


@dataclass(frozen=True)
class Spans:
    """Windows over rows `first:end`, which predict rows `first_target:end_target`."""

    history: np.ndarray
    first: np.ndarray
    end: np.ndarray
    first_target: np.ndarray
    end_target: np.ndarray

    def select(self, which: np.ndarray) -> "Spans":
        return Spans(*(column[which] for column in vars(self).values()))


def context_ends(histories: Histories) -> np.ndarray:
    """For each row, the end of the rows that may predict it.

    That is the start of its slate, or an earlier impression whose click had not yet happened.
    """
    ends = histories.slate_starts()
    if histories.time is None or histories.feedback_time is None:
        return ends
    rows, owner = histories.rows()
    late = histories.feedback_time[rows] > histories.time[rows]
    rows, high = rows[late], histories.end[owner[late]]
    low, click_time = rows + 1, histories.feedback_time[rows]
    while (searching := low < high).any():  # bisect for each user's first row after the click
        middle = np.where(searching, (low + high) // 2, 0)
        before = histories.time[middle] <= click_time
        low, high = np.where(searching & before, middle + 1, low), np.where(searching & ~before, middle, high)
    pending_until = np.zeros(len(ends), np.int64)
    pending_until[rows] = low
    oldest_pending = np.searchsorted(np.maximum.accumulate(pending_until), np.arange(len(ends)), side="right")
    return np.minimum(ends, oldest_pending)


class Examples:
    """The training targets in one set of histories."""

    def __init__(self, histories: Histories, settings: ModelSettings) -> None:
        self.impressions = histories
        if settings.clicks_only:
            histories = histories.packed(histories.clicked)
        if settings.max_history:
            histories = histories.last(settings.max_history)
        self.histories = histories.select(histories.lengths > 0)
        self.settings = settings
        self.target = np.ones(len(histories.item), bool) if histories.target is None else histories.target
        self.context_end = context_ends(self.histories)
        self.targets_before = np.concatenate([[0], np.cumsum(self.target)])

    @property
    def size(self) -> int:
        return int(
            (self.targets_before[self.histories.end] - self.targets_before[self.histories.start]).sum()
        )

    def spans(self, rng: np.random.Generator) -> Spans:
        """Cut each history into windows. A long one is cut at other places in each epoch."""
        start, end, width = self.histories.start, self.histories.end, self.settings.steps - 1
        inputs = np.maximum(self.context_end[end - 1] - start, 0)
        shift = np.where(inputs > width, rng.integers(width, size=len(start)), 0)
        counts = np.maximum(-(-(inputs + shift) // width), 1)
        number, history = ranges(np.zeros_like(counts), counts)
        origin = (start - shift)[history] + number * width
        first, last = (
            np.maximum(origin, start[history]),
            np.minimum(origin + width, (start + inputs)[history]),
        )
        first_target = np.where(number == 0, first, np.searchsorted(self.context_end, first, side="right"))
        end_target = np.minimum(np.searchsorted(self.context_end, last, side="right"), end[history])
        spans = Spans(history, first, last, first_target, end_target)
        return spans.select(self.targets_before[end_target] > self.targets_before[first_target])

    def plan(self, budget: int, rng: np.random.Generator) -> list[Spans]:
        """Batches of windows of like length, each of about `budget` impressions."""
        spans = self.spans(rng)
        spans = spans.select(rng.permutation(len(spans.first)))
        positions = padded_positions(spans.end - spans.first, self.settings)
        cost = np.maximum(positions, spans.end_target - spans.first_target)  # a slate can outgrow a window
        batches = []
        for shape in np.unique(positions):
            alike = np.flatnonzero(positions == shape)
            batch = (np.cumsum(cost[alike]) - 1) // (max(budget // shape, 1) * shape)
            batches += [spans.select(group) for group in np.split(alike, np.flatnonzero(np.diff(batch)) + 1)]
        return batches

    def batch(self, spans: Spans) -> Batch:
        histories = self.histories
        start = histories.start[spans.history]
        rows, window = ranges(spans.first_target, spans.end_target)
        rows, window = rows[self.target[rows]], window[self.target[rows]]
        context_end = np.maximum(self.context_end[rows], spans.first[window])
        time = None if histories.time is None else histories.time[rows]
        weight = (histories.clicked if histories.simulated_click is None else histories.simulated_click)[rows]
        if self.settings.tokeniser == "decision" and not self.settings.relabel:
            weight = np.ones(len(rows))  # the original objective: every action, whatever its reward
        click_moment = np.flatnonzero(weight)
        click_row, click_weight = rows[click_moment], weight[click_moment].astype(np.float32)
        if self.settings.relabel:
            moment, row = self._next_clicks(rows, histories.end[spans.history][window])
            click_moment, click_row = np.append(click_moment, moment), np.append(click_row, row)
            click_weight = np.append(click_weight, np.ones(len(row), np.float32))
        final_feedback = histories.feedback[spans.end]
        return Batch(
            cut_windows(histories, start, spans.first, spans.end, final_feedback, self.settings),
            first_row=spans.first,
            row=rows,
            window=window,
            position=context_end - spans.first[window],
            gap=gap_buckets(histories, start[window], context_end, time).numpy(),
            time=np.zeros_like(rows) if time is None else time,
            shown=histories.item[rows],
            clicked=histories.clicked[rows],
            feedback=histories.feedback[rows],
            click_moment=click_moment,
            click_item=histories.item[click_row],
            click_weight=click_weight,
            counterfactual=histories.simulated_click is not None,
        )

    def _next_clicks(self, rows: np.ndarray, history_end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Eq. 13: the moment before a slate with no click predicts the next click after it."""
        clicks = self.histories.click_rows
        following = np.searchsorted(clicks, rows)
        moment = np.flatnonzero(self.histories.opens_slate[rows] & (following < len(clicks)))
        click = clicks[following[moment]]
        later_slate = self.context_end[click] > rows[moment]
        usable = later_slate & (click < history_end[moment]) & self.target[click]
        return moment[usable], click[usable]
