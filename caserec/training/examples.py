"""The host's part of batching: what a log's targets are, and each epoch's plan. No Python work per row."""

import numpy as np
import torch

from caserec.config.learning import ModelSettings
from caserec.histories import Histories, ranges
from caserec.models.windows import Places, most_earlier, padded_positions, place_windows, window_size
from caserec.training.batches import Batch, Cut, Log, Shape
from caserec.training.devices import CPU, resident

ROWS_MULTIPLE = 256  # of targets in a product: matrix libraries compile, and keep, a kernel for each shape
_EARLIER_MULTIPLE = 32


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
    """The training targets in one set of histories.

    With `few_shapes`, batches of one window length are padded to one shape, which later epochs keep.
    """

    def __init__(
        self,
        histories: Histories,
        settings: ModelSettings,
        device: torch.device = CPU,
        few_shapes: bool = False,
    ) -> None:
        self.impressions = histories
        if settings.clicks_only:
            histories = histories.packed(histories.clicked)
        if settings.max_history:
            histories = histories.last(settings.max_history)
        self.histories = histories = histories.select(histories.lengths > 0)
        self.settings, self.device, self.few_shapes = settings, device, few_shapes
        self._largest: dict[tuple[int, int], Shape] = {}
        self.target = np.ones(len(histories.item), bool) if histories.target is None else histories.target
        row_type: type[np.signedinteger] = np.int32 if len(histories.item) < 2**31 else np.int64
        self.context_end = context_ends(histories).astype(row_type)
        self.target_row = np.flatnonzero(self.target).astype(row_type)
        moment, row, weight = self._clicks_to_predict()
        self.click_moment = moment.astype(row_type)
        self.log = Log(
            item=resident(histories.item, device),
            clicked=resident(histories.clicked, device),
            feedback=resident(histories.feedback, device),
            time=None if histories.time is None else resident(histories.time, device),
            click_rows=resident(histories.click_rows, device),
            context_end=resident(self.context_end, device),
            target_row=resident(self.target_row, device),
            click_moment=resident(self.click_moment, device),
            click_row=resident(row.astype(row_type, copy=False), device),
            click_weight=resident(weight, device),
            counterfactual=histories.simulated_click is not None,
        )

    @property
    def size(self) -> int:
        before, through = (_below(self.target_row, row) for row in (self.histories.start, self.histories.end))
        return int((through - before).sum())

    def plan(self, budget: int, rng: np.random.Generator) -> list[Cut]:
        """Batches of windows of like length, each of about `budget` impressions, sent in one piece."""
        spans, rows = self._spans(rng)
        positions = padded_positions(spans[:, 2] - spans[:, 1], self.settings)
        cost, order = np.maximum(positions, rows), rng.permutation(len(spans))  # a slate can outgrow a window
        batches = []
        for length in np.unique(positions):
            alike = order[positions[order] == length]
            batch = (np.cumsum(cost[alike]) - 1) // (max(budget // length, 1) * length)
            batches += np.split(alike, np.flatnonzero(np.diff(batch)) + 1)
        shapes = [self._shape(spans[batch]) for batch in batches]
        if self.few_shapes:
            shapes = self._shared(shapes, budget)
        counts = [shape.windows for shape in shapes]
        table = np.zeros((sum(counts), spans.shape[1]), np.int64)  # a row of zeros is an empty window
        for batch, first in zip(batches, np.cumsum(counts) - counts, strict=True):
            table[first : first + len(batch)] = spans[batch]
        return list(map(Cut, shapes, resident(table, self.device).split(counts)))

    def batch(self, cut: Cut) -> Batch:
        return self.log.batch(cut, self.settings)

    def _spans(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Every window as a row of `Cut.spans`, and how many rows its targets lie among.

        A long history is cut at other places in each epoch.
        """
        start, end, width = self.histories.start, self.histories.end, self.settings.steps - 1
        inputs = np.maximum(self.context_end[end - 1] - start, 0)
        shift = np.where(inputs > width, rng.integers(width, size=len(start)), 0)
        counts = np.maximum(-(-(inputs + shift) // width), 1)
        number, history = ranges(np.zeros_like(counts), counts)
        origin = (start - shift)[history] + number * width
        first = np.maximum(origin, start[history])
        last = np.minimum(origin + width, (start + inputs)[history])
        first_row = np.where(number == 0, first, _below(self.context_end, first + 1))
        end_row = np.minimum(_below(self.context_end, last + 1), end[history])
        targets = _below(self.target_row, np.stack([first_row, end_row]))
        places = place_windows(self.histories, start[history], first, last, self.settings)
        spans, wanted = [*places, *targets, *_below(self.click_moment, targets)], targets[1] > targets[0]
        return np.stack(spans, axis=1)[wanted], (end_row - first_row)[wanted]

    def _shape(self, spans: np.ndarray) -> Shape:
        *places, first_target, end_target, first_click, end_click = spans.T
        targets, clicks = int((end_target - first_target).sum()), int((end_click - first_click).sum())
        return Shape(len(spans), *window_size(Places(*places), self.settings), targets, clicks)

    def _shared(self, shapes: list[Shape], budget: int) -> list[Shape]:
        """The largest shape yet of each one's kind. Giant slates are kept apart, or all would pay."""
        kinds = [(shape.positions, (shape.targets // (2 * budget)).bit_length()) for shape in shapes]
        for kind, shape in zip(kinds, shapes, strict=True):
            sizes = shape._replace(
                windows=max(shape.windows, budget // shape.positions),
                earlier=min(_rounded_up(shape.earlier, _EARLIER_MULTIPLE), most_earlier(self.settings)),
                targets=_rounded_up(shape.targets, ROWS_MULTIPLE),
                clicks=_rounded_up(shape.clicks, ROWS_MULTIPLE),
            )
            self._largest[kind] = Shape(*map(max, sizes, self._largest.get(kind, sizes)))
        return [self._largest[kind] for kind in kinds]

    def _clicks_to_predict(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each one's moment, as an entry of `target_row`, and its row and weight, in order of moment."""
        histories, settings, rows = self.histories, self.settings, self.target_row
        weight = (histories.clicked if histories.simulated_click is None else histories.simulated_click)[rows]
        if settings.tokeniser == "decision" and not settings.relabel:
            weight = np.ones(len(rows), bool)  # the original objective: every action, whatever its reward
        moment = np.flatnonzero(weight)
        if not settings.relabel:
            return moment, rows[moment], weight[moment]
        earlier_moment, click = self._next_clicks()
        order = np.argsort(np.append(moment, earlier_moment), kind="stable")
        return (
            np.append(moment, earlier_moment)[order],
            np.append(rows[moment], click)[order],
            np.append(weight[moment], np.ones(len(click), bool))[order],
        )

    def _next_clicks(self) -> tuple[np.ndarray, np.ndarray]:
        """Eq. 13: the moment before a slate with no click predicts the next click after it."""
        clicks, rows, ends = self.histories.click_rows, self.target_row, np.sort(self.histories.end)
        following = np.searchsorted(clicks, rows)
        moment = np.flatnonzero(self.histories.opens_slate[rows] & (following < len(clicks)))
        row, click = rows[moment], clicks[following[moment]]
        same_history = np.searchsorted(ends, row, side="right") == np.searchsorted(ends, click, side="right")
        usable = (self.context_end[click] > row) & same_history & self.target[click]
        return moment[usable], click[usable]


def _below(ascending: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many entries are below each value. NumPy would widen the whole table to the values' type."""
    return np.searchsorted(ascending, values.astype(ascending.dtype))


def _rounded_up(count: int, multiple: int) -> int:
    return count + -count % multiple
