"""How like the logged sessions a session is."""

from dataclasses import dataclass

import torch
from torch import Tensor

_USUAL = 0.9  # share of logged sessions that count as wholly familiar
_RIDGE = 1e-4  # for directions in which they do not vary


@dataclass(frozen=True)
class Familiarity:
    centre: Tensor
    precision: Tensor
    limit: float

    @classmethod
    def of(cls, logged: Tensor) -> "Familiarity":
        centre = logged.mean(0)
        precision = (logged.T.cov() + _RIDGE * torch.eye(len(centre))).inverse()
        limit = _squared_distance(logged - centre, precision).quantile(_USUAL)
        return cls(centre, precision, max(float(limit), _RIDGE))

    def __call__(self, sessions: Tensor) -> Tensor:
        """1 up to the limit, and then the limit over the squared Mahalanobis distance."""
        return self.limit / _squared_distance(sessions - self.centre, self.precision).clamp(min=self.limit)


def _squared_distance(offsets: Tensor, precision: Tensor) -> Tensor:
    return (offsets @ precision * offsets).sum(1)
