"""How the report writes numbers, times and the names of metrics."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np

ROUNDING_ERROR = 1e-9  # anything smaller is zero

_MISSING = "–"
_METRICS = {"ndcg": "NDCG", "auc": "AUC", "group_ndcg": "NDCG", "group_auc": "AUC"}


def figure(value: float) -> str:
    """Four decimals, or more for a bound that would otherwise seem to touch zero."""
    if not math.isfinite(value):
        return _MISSING
    size = abs(value) if abs(value) > ROUNDING_ERROR else 0.0
    digits = np.format_float_positional(size, 1, fractional=False) if 0 < size < 1e-4 else f"{size:.4f}"
    return f"−{digits}" if size and value < 0 else digits


def signed(value: float) -> str:
    return f"+{figure(value)}" if value > ROUNDING_ERROR else figure(value)


def percent(share: float) -> str:
    if not math.isfinite(share):
        return _MISSING
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


def instant(microseconds: int) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(microseconds=microseconds):%Y-%m-%d %H:%M} UTC"


def label(key: str) -> str:
    """`ndcg_at_10` becomes NDCG@10, and `log_loss` becomes Log loss."""
    name, _, cutoff = key.partition("_at_")
    return _METRICS.get(name, name.replace("_", " ").capitalize()) + (f"@{cutoff}" if cutoff else "")


FILTERS: dict[str, Callable[..., Any]] = {
    "figure": figure,
    "signed": signed,
    "percent": percent,
    "number": count,
    "instant": instant,
    "label": label,
}
