"""The calibrated chance that a shown item is clicked."""

from dataclasses import dataclass

import numpy as np

from caserec.histories import UNKNOWN
from caserec.models.base import Reading
from caserec.models.prior import smoothed_click_rate, user_click_rates


def _log_odds(chance: np.ndarray | float) -> np.ndarray:
    return np.log(chance) - np.log1p(-chance)


@dataclass(frozen=True)
class Calibration:
    """A logistic regression on the log's, the item's and the user's click rates and the model's view.

    The default weights are the counting baseline: the item's odds times the user's lift.
    """

    weights: tuple[float, ...] = (0.0, 1.0, 1.0, 1.0, 0.0)

    @staticmethod
    def evidence(reading: Reading, items: np.ndarray) -> np.ndarray:
        """[requests, k, 5]: a constant, the log's log-odds, and what each source adds to those before."""
        snapshot, known = reading.snapshot, items != UNKNOWN
        overall = snapshot.click_rate
        counts = (snapshot.impressions[-1][items] * known, snapshot.clicks[-1][items] * known)
        user_rate = user_click_rates(reading.requests.histories, overall)
        evidence = np.zeros((*items.shape, 5))
        evidence[..., 1] = _log_odds(overall)
        evidence[..., 2] = _log_odds(smoothed_click_rate(*counts, overall)) - _log_odds(overall)
        evidence[..., 3] = _log_odds(user_rate[:, None]) - _log_odds(overall)
        logits = reading.click_logits(items)
        if logits is not None:
            evidence[..., 4] = logits.cpu().numpy() - evidence.sum(-1)
        evidence[..., 0] = 1
        return evidence

    def probability(self, evidence: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -evidence @ self.weights))


MODEL_ALONE = Calibration((0.0, 1.0, 1.0, 1.0, 1.0))  # the sum of these is the model's own log-odds
