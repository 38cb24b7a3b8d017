"""Metrics of ranked lists and of predicted clicks."""

from collections.abc import Callable

import numpy as np

CUTOFFS = (5, 10, 20)

Statistic = Callable[[np.ndarray], float]  # of a weight for each case, which is how it is resampled


def ranks(items: np.ndarray, scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Each answer's rank from 1, behind every item that ties with it, or infinity if it is not listed.

    A rank is exact while it is less than the length of the lists.
    """
    found = items == answers[:, None]
    own_score = np.where(found, scores, -np.inf).max(1, initial=-np.inf)
    return np.where(found.any(1), (scores >= own_score[:, None]).sum(1), np.inf)


def recall(rank: np.ndarray, k: int) -> np.ndarray:
    return (rank <= k).astype(float)


def ndcg(rank: np.ndarray, k: int) -> np.ndarray:
    return (rank <= k) / np.log2(rank + 1)


def auc(scores: np.ndarray, clicked: np.ndarray) -> Statistic:
    """The chance that a click outscores a skip. A tie counts half."""
    _, level = np.unique(scores, return_inverse=True)

    def weighted(weight: np.ndarray) -> float:
        clicks, skips = np.bincount(level, weight * clicked), np.bincount(level, weight * ~clicked)
        pairs = clicks.sum() * skips.sum()
        return float((clicks * (np.cumsum(skips) - skips / 2)).sum() / pairs) if pairs else float("nan")

    return weighted


def log_loss(chance: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    return -np.log(np.where(clicked, chance, 1 - chance).clip(1e-12))


def _deciles(chance: np.ndarray) -> np.ndarray:
    edges = np.quantile(chance, np.linspace(0.1, 0.9, 9))
    return np.unique(np.searchsorted(edges, chance), return_inverse=True)[1]


def reliability(chance: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    """[deciles, 2]: the mean predicted and observed click rate in each tenth of the predictions."""
    decile = _deciles(chance)
    return (np.stack([np.bincount(decile, chance), np.bincount(decile, clicked)]) / np.bincount(decile)).T


def calibration_error(chance: np.ndarray, clicked: np.ndarray) -> Statistic:
    """The mean distance between the two columns of `reliability`."""
    decile = _deciles(chance)
    return lambda weight: float(np.abs(np.bincount(decile, weight * (chance - clicked))).sum() / weight.sum())


def group_auc(scores: np.ndarray, clicked: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """[groups, members] in, each group's AUC out."""
    pairs = clicked[:, :, None] & skipped[:, None, :]
    above = (scores[:, :, None] > scores[:, None, :]) + 0.5 * (scores[:, :, None] == scores[:, None, :])
    return (above * pairs).sum((1, 2)) / pairs.sum((1, 2))


def group_ndcg(scores: np.ndarray, clicked: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """[groups, members] in, each group's NDCG out. Among equal scores, skips come first."""
    order = np.lexsort((clicked, -scores, ~(clicked | skipped)))
    discount = 1 / np.log2(np.arange(scores.shape[1]) + 2)
    gain = (np.take_along_axis(clicked, order, axis=1) * discount).sum(1)
    return gain / np.cumsum(discount)[clicked.sum(1) - 1]
