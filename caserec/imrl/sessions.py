"""Logged histories that an episode carries on, one impression at a time."""

from dataclasses import replace

import numpy as np

from caserec.histories import Histories, Requests, Vocabulary
from caserec.serving.recommender import visible
from caserec.units import MINUTE

PACE = MINUTE // 2  # between impressions


class Sessions:
    def __init__(self, starts: Requests, items: Vocabulary, horizon: int) -> None:
        logged = visible(starts, items).histories
        room_at = np.repeat(logged.end, horizon)
        columns = {name: np.insert(column, room_at, 0) for name, column in logged.columns().items()}
        whole = Histories.from_lengths(logged.lengths + horizon, **columns)
        self.requests = Requests(replace(whole, end=whole.end - horizon), starts.now)

    def record(self, item: np.ndarray, clicked: np.ndarray, feedback: np.ndarray) -> None:
        histories, now = self.requests.histories, self.requests.now
        rows = histories.end
        histories.item[rows], histories.clicked[rows], histories.feedback[rows] = item, clicked, feedback
        histories.opens_slate[rows] = True
        if histories.time is not None and now is not None:
            histories.time[rows], now = now, now + PACE
        self.requests = Requests(replace(histories, end=rows + 1), now)
