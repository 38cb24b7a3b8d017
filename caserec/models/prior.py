"""What counts alone say of each item. A network's heads learn how each user departs from it."""

import numpy as np
import torch
from torch import Tensor, nn

from caserec.histories import Histories
from caserec.trends import HALF_LIFE_HOURS, Snapshot
from caserec.units import HOUR

# The heads, in the order of every table that has a column for each.
CLICK, EXPOSURE, RESPONSE = range(3)
HEADS = 3

_PRIOR_IMPRESSIONS = 20  # an item's click rate counts as much as the log's after this many impressions
_PRIOR_USER_IMPRESSIONS = 8
_OLD_HOURS = 7 * 24


def smoothed_click_rate(impressions: np.ndarray, clicks: np.ndarray, overall: float) -> np.ndarray:
    return np.clip((clicks + _PRIOR_IMPRESSIONS * overall) / (impressions + _PRIOR_IMPRESSIONS), 1e-4, 0.999)


def user_click_rates(histories: Histories, overall: float) -> np.ndarray:
    low, high = np.searchsorted(histories.click_rows, [histories.start, histories.end])
    return (high - low + _PRIOR_USER_IMPRESSIONS * overall) / (histories.lengths + _PRIOR_USER_IMPRESSIONS)


def count_prior(snapshot: Snapshot) -> Tensor:
    """[items, heads] from all-time counts: log clicks, log impressions, and the log-odds of a click."""
    impressions = snapshot.impressions[-1]
    rate = smoothed_click_rate(impressions, snapshot.clicks[-1], snapshot.click_rate)
    columns = [(impressions + 1) * rate, impressions + 1, rate / (1 - rate)]
    return torch.from_numpy(np.log(np.stack(columns, axis=1))).float()


def trend_features(snapshot: Snapshot, items: np.ndarray | slice = slice(None)) -> Tensor:
    """[items, features]: decayed counts and click rates at each half-life, and age."""
    impressions, clicks = (
        torch.from_numpy(counts[:, items].astype(np.float32))
        for counts in (snapshot.impressions, snapshot.clicks)
    )
    overall = snapshot.click_rate
    lift = (clicks + 5 * overall) / (impressions + 5) / overall
    hours = (snapshot.time - np.minimum(snapshot.first_seen[items], snapshot.time)) / HOUR
    age = torch.from_numpy(np.log1p(np.minimum(hours, _OLD_HOURS))).float()
    return torch.cat([(impressions + 0.02).log() / 3, (clicks + 0.02).log() / 3, lift.log(), age[None] / 3]).T


class TrendPrior(nn.Module):
    """Forecasts each item's clicks, impressions and click rate until the next snapshot, on a log scale."""

    def __init__(self) -> None:
        super().__init__()
        features = 3 * len(HALF_LIFE_HOURS) + 1
        self.linear = nn.Linear(features, HEADS)
        self.hidden = nn.Sequential(nn.Linear(features, 32), nn.Tanh(), nn.Linear(32, HEADS))

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features) + self.hidden(features)


@torch.no_grad()
def item_prior(trend: TrendPrior | None, snapshot: Snapshot) -> Tensor:
    """[items, heads]. The click and exposure columns are log shares of the catalogue."""
    prior = count_prior(snapshot) if trend is None else trend(trend_features(snapshot))
    if snapshot.known.any():
        prior[:, :RESPONSE] -= prior[torch.from_numpy(snapshot.known), :RESPONSE].logsumexp(0)
    return prior
