"""Item priors for training: each target reads the last snapshot before it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.models.prior import HEADS, RESPONSE, TrendPrior, item_prior, trend_features
from caserec.training.negatives import ItemSampler
from caserec.trends import Timeline

ABSENT = -1000.0  # the prior of an item that the snapshot has not seen
MIN_SNAPSHOTS = 24  # fewer say too little about how trends move
_MAX_SNAPSHOTS = 1024
_MAX_TABLE_CELLS = 2**25
_FIT_SNAPSHOTS, _FIT_ITEMS, _FIT_STEPS = 256, 512, 400


def snapshot_times(first: int, last: int, cadence: int) -> np.ndarray:
    """Every snapshot that a request between `first` and `last` can read."""
    return np.arange(first // cadence, last // cadence + 1) * cadence


def _thinned(times: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the times: the newest in full, and the older ones evenly spread."""
    if len(times) <= count:
        return times
    recent = count // 2
    older = np.linspace(0, len(times) - recent, count - recent, endpoint=False).astype(int)
    return np.concatenate([times[older], times[-recent:]])


@dataclass(frozen=True)
class PriorTable:
    times: np.ndarray
    values: Tensor  # [heads, items, snapshots]

    @classmethod
    def replay(cls, trend: TrendPrior | None, timeline: Timeline, times: np.ndarray) -> Self:
        """Without a trend model, one prior from the counts of the whole timeline."""
        items = len(timeline.origin.items)
        times = _thinned(times, int(np.clip(_MAX_TABLE_CELLS // items, 2, _MAX_SNAPSHOTS)))
        snapshots = timeline.replay(times)
        if trend is None:
            times, snapshots = np.zeros(1, np.int64), iter([timeline.latest()])
        values = torch.empty(len(times), HEADS, items, dtype=torch.float16)
        for values_then, snapshot in zip(values, snapshots, strict=True):
            prior = item_prior(trend, snapshot)
            # Near zero, half precision loses least.
            prior[:, :RESPONSE] += np.log(items)
            prior[torch.from_numpy(~snapshot.known), :RESPONSE] = ABSENT
            values_then.copy_(prior.T)
        return cls(times, values.permute(1, 2, 0).contiguous())

    def index(self, time: np.ndarray) -> np.ndarray:
        return np.maximum(np.searchsorted(self.times, time, side="right") - 1, 0)


def fit_trend_prior(timeline: Timeline, times: np.ndarray, seed: int) -> TrendPrior | None:
    """Learn to forecast the events after each snapshot from the snapshot, or None if there are too few."""
    periods = _forecasting_examples(timeline, times, np.random.default_rng(seed))
    if len(periods) < MIN_SNAPSHOTS:
        return None
    features, impressions, clicks, weight = (
        torch.nn.utils.rnn.pad_sequence(list(column), batch_first=True)
        for column in zip(*periods, strict=True)
    )
    torch.manual_seed(seed)
    trend = TrendPrior()
    optimiser = torch.optim.AdamW(trend.parameters(), lr=0.03, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, _FIT_STEPS)
    counts = torch.stack([clicks, impressions], dim=-1) * weight[..., None]
    for batch in torch.randint(len(periods), (_FIT_STEPS, 16)):
        forecast = trend(features[batch])
        shares = forecast[..., :RESPONSE]
        shares = shares - (shares + weight[batch, :, None].log()).logsumexp(1, keepdim=True)
        response = functional.softplus(forecast[..., RESPONSE]) * counts[batch, :, 1]
        response = response - forecast[..., RESPONSE] * counts[batch].amin(-1)
        loss = -(shares * counts[batch] / counts.sum((0, 1)).clamp(min=1)).sum()
        loss = (loss + response.sum() / counts[..., 1].sum()) * len(periods) / len(batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return trend.requires_grad_(False)


def _forecasting_examples(
    timeline: Timeline, times: np.ndarray, rng: np.random.Generator
) -> list[tuple[Tensor, ...]]:
    """For a sample of periods and items: features, then impressions and clicks, and a sampling weight."""
    busy = np.flatnonzero(np.diff(np.searchsorted(timeline.impressions.time, times)))
    chosen = _thinned(busy, _FIT_SNAPSHOTS)
    spans = list(pairwise(times))
    examples = []
    for period, snapshot in zip(chosen, timeline.replay(times[chosen]), strict=True):
        impressions, clicks = (
            np.bincount(events.between(*spans[period]).item, minlength=len(snapshot.items)) * snapshot.known
            for events in (timeline.impressions, timeline.clicks)
        )
        if not impressions.any():
            continue
        weights = impressions / impressions.sum() + snapshot.known / snapshot.known.sum()
        items, log_chance = ItemSampler(weights, _FIT_ITEMS, rng).sample()
        columns = (impressions[items], clicks[items], np.exp(-log_chance))
        examples.append((trend_features(snapshot, items), *(torch.from_numpy(c).float() for c in columns)))
    return examples
