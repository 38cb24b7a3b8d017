"""Paired tests over users, and their correction for making many."""

import math

import numpy as np


def paired_p_value(differences: np.ndarray, users: np.ndarray) -> float:
    """Two-sided, for a mean difference of zero, with each user's cases as one cluster.

    It is a normal approximation: a bootstrap cannot give the very small values that a correction needs.
    """
    _, user = np.unique(users, return_inverse=True)
    mean, clusters = differences.mean(), user.max() + 1
    if clusters < 2 or mean == 0:
        return 1.0
    error = np.linalg.norm(np.bincount(user, differences - mean)) / len(differences)
    error *= math.sqrt(clusters / (clusters - 1))
    return math.erfc(abs(mean) / error / math.sqrt(2)) if error else 0.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment: it bounds the chance of any false rejection among them all."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)
