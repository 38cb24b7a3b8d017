"""Which already-seen items to hide from lists, judged from the training rows."""

import numpy as np

from caserec.histories import Histories
from caserec.serving.recommender import SeenFilter

COMMON = 0.03  # share of clicks from which a kind of repeat stays recommendable
_SAMPLE_ROWS = 2_000_000


def choose_seen_filter(training: Histories) -> SeenFilter:
    histories = training.sample_rows(_SAMPLE_ROWS)
    rows, owner = histories.rows()
    pair, clicked = owner << 32 | histories.item[rows], histories.clicked[rows]
    first_shown = np.zeros(len(rows), bool)
    first_shown[np.unique(pair, return_index=True)[1]] = True
    first_clicks = len(np.unique(pair[clicked]))
    if clicked.sum() - first_clicks > COMMON * clicked.sum():
        return "nothing"
    clicks_after_a_skip = first_clicks - (clicked & first_shown).sum()
    return "clicked" if clicks_after_a_skip > COMMON * clicked.sum() else "shown"
