"""95% intervals from a bootstrap over users, since one user's cases are not independent."""

from typing import TypedDict

import numpy as np

from caserec.evaluation.metrics import Statistic
from caserec.histories import UNKNOWN

RESAMPLES = 1000
_COSTLY_RESAMPLES = 256  # for figures that are not means


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def _estimate(value: float, resampled: np.ndarray) -> Estimate:
    finite = resampled[np.isfinite(resampled)]
    low, high = np.quantile(finite, [0.025, 0.975]) if len(finite) else (value, value)
    return {"value": float(value), "low": float(low), "high": float(high)}


class Bootstrap:
    """The same resamples serve every figure. For a paired comparison, give `mean` the differences."""

    def __init__(self, users: np.ndarray) -> None:
        distinct, self.user = np.unique(users, return_inverse=True)
        self.draws = np.empty((RESAMPLES, len(distinct)), np.uint8)
        rng = np.random.default_rng(0)
        for draws in self.draws:
            draws[:] = np.bincount(rng.integers(len(draws), size=len(draws)), minlength=len(draws))

    def mean(self, values: np.ndarray, among: np.ndarray | None = None) -> Estimate:
        weight = np.ones(len(values)) if among is None else among.astype(float)
        totals = np.stack([np.bincount(self.user, values * weight), np.bincount(self.user, weight)], axis=1)
        resampled = np.concatenate([draws @ totals for draws in np.array_split(self.draws, 20)])
        resampled = resampled[resampled[:, 1] > 0]
        return _estimate(totals[:, 0].sum() / totals[:, 1].sum(), resampled[:, 0] / resampled[:, 1])

    def statistic(self, statistic: Statistic) -> Estimate:
        resampled = [statistic(draws[self.user].astype(float)) for draws in self.draws[:_COSTLY_RESAMPLES]]
        return _estimate(statistic(np.ones(len(self.user))), np.array(resampled))

    def coverage(self, lists: np.ndarray, catalogue: int) -> Estimate:
        """Eq. 15. A resample has fewer distinct users and so covers less: only its spread is used."""
        pairs = np.unique((lists.astype(np.int64) << 32 | self.user[:, None])[lists != UNKNOWN])
        if not len(pairs):
            return _estimate(0, np.zeros(1))
        _, first_of_item = np.unique(pairs >> 32, return_index=True)
        drawn = np.packbits(self.draws[:_COSTLY_RESAMPLES].T > 0, axis=1)
        covered = np.unpackbits(np.bitwise_or.reduceat(drawn[pairs & 0xFFFFFFFF], first_of_item), axis=1).sum(
            0
        )
        resampled = (covered - covered.mean() + len(first_of_item)).clip(0, catalogue)
        return _estimate(len(first_of_item) / catalogue, resampled / catalogue)
