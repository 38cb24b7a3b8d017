"""The best few of many scores, without sorting the rest."""

import numpy as np

from caserec.histories import UNKNOWN

LOWEST_SCORE = np.finfo(np.float32).min
_GROUPS_PER_PLACE = 8  # so that the best k seldom share a group


def top_k(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """[rows, k] items and their scores, ending in `UNKNOWN` where only minus infinity is left.

    Equal scores go in order of item code, so a shorter list is always the start of a longer one.
    """
    rows, items = scores.shape
    k = min(k, items)
    size = max(items // (_GROUPS_PER_PLACE * k), 1)
    groups = scores[:, : items // size * size].reshape(rows, size, items // size)
    maxima = np.fmax.reduce(groups, axis=1, initial=-np.inf)  # a NaN takes no other item's place
    floor = np.partition(maxima, -k, axis=1)[:, -k, None]  # k scores or more are this high
    row, item = np.divmod(np.flatnonzero(scores >= np.maximum(floor, LOWEST_SCORE)), items)
    counts = np.bincount(row, minlength=rows)
    filled = np.arange(counts.max(initial=k)) < counts[:, None]
    found, values = np.full(filled.shape, UNKNOWN), np.full(filled.shape, -np.inf, scores.dtype)
    found[filled], values[filled] = item, scores[row, item]
    best = np.arange(rows)[:, None], np.argsort(-values, axis=1, kind="stable")[:, :k]
    return found[best], values[best]
