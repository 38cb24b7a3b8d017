"""Metrics of ranked lists and of predicted clicks."""

import numpy as np

CUTOFFS = (5, 10, 20)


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


def auc(scores: np.ndarray, clicked: np.ndarray, weight: np.ndarray | None = None) -> float:
    """The chance that a click outscores a skip. A tie counts half."""
    _, level = np.unique(scores, return_inverse=True)
    weight = np.ones(len(scores)) if weight is None else weight
    clicks, skips = np.bincount(level, weight * clicked), np.bincount(level, weight * ~clicked)
    pairs = clicks.sum() * skips.sum()
    return float(clicks @ (np.cumsum(skips) - skips / 2) / pairs) if pairs else float("nan")


def log_loss(chance: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    return -np.log(np.where(clicked, chance, 1 - chance).clip(1e-12))


def reliability(chance: np.ndarray, clicked: np.ndarray, bins: int = 10) -> np.ndarray:
    """[bins, 2]: the mean predicted and observed click rate, in bins of equal size."""
    groups = np.array_split(np.argsort(chance, kind="stable"), min(bins, len(chance)))
    return np.array([[chance[group].mean(), clicked[group].mean()] for group in groups])


def calibration_error(chance: np.ndarray, clicked: np.ndarray) -> float:
    return float(np.abs(np.diff(reliability(chance, clicked))).mean())
