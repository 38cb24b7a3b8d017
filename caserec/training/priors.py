"""Item priors for training: each target reads the last snapshot before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.models.prior import HEADS, RESPONSE, TrendPrior, item_prior, trend_features
from caserec.models.windows import Array, library
from caserec.training.negatives import ItemSampler
from caserec.trends import Timeline

ABSENT = -1000.0  # the prior of an item that the snapshot has not seen
MIN_SNAPSHOTS = 5  # fewer say too little about how trends move
_MAX_SNAPSHOTS = 1024
_MAX_TABLE_CELLS = 2**25
_FIT_SNAPSHOTS, _FIT_ITEMS, _FIT_STEPS = 256, 512, 400


def snapshot_times(times: np.ndarray, cadence: int) -> np.ndarray:
    """The snapshots that requests at these times read."""
    return np.unique(times // cadence) * cadence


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
        if trend is None:
            kept, stands_in_until, snapshots = np.zeros(1, np.int64), [0], iter([timeline.latest()])
        else:
            kept = _thinned(times, int(np.clip(_MAX_TABLE_CELLS // items, 2, _MAX_SNAPSHOTS)))
            stands_in_until = [*times[np.searchsorted(times, kept[1:]) - 1], times[-1]]
            snapshots = timeline.replay(kept)
        values = torch.empty(len(kept), HEADS, items, dtype=torch.float16)
        for values_then, snapshot, until in zip(values, snapshots, stands_in_until, strict=True):
            prior = item_prior(trend, snapshot)
            prior[:, :RESPONSE] += np.log(items)  # near zero, half precision loses least
            prior[torch.from_numpy(~snapshot.known), :RESPONSE] = ABSENT
            # The snapshots that were left out knew more items, whose clicks must still be learned from.
            arrived = timeline.impressions.between(snapshot.time, until).item
            young = snapshot.known & (snapshot.first_seen >= 2 * snapshot.time - until)
            as_young_items = prior[young].exp().mean(0).log()[:RESPONSE] if young.any() else 0.0
            prior[torch.from_numpy(arrived[~snapshot.known[arrived]]).long(), :RESPONSE] = as_young_items
            values_then.copy_(prior.T)
        return cls(kept, values.permute(1, 2, 0).contiguous())

    def index(self, time: np.ndarray) -> np.ndarray:
        return snapshot_index(self.times, time)


def snapshot_index(times: Array, time: Array) -> Array:
    """The last of the snapshots' `times` at or before each time, or else the first."""
    return (library(time).searchsorted(times, time, side="right") - 1).clip(0)


def fit_trend_prior(timeline: Timeline, times: np.ndarray, cadence: int, seed: int) -> TrendPrior | None:
    """Learn to forecast the events after each snapshot from the snapshot, or None if there are too few."""
    periods = _forecasting_examples(timeline, times, cadence, np.random.default_rng(seed))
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
    timeline: Timeline, times: np.ndarray, cadence: int, rng: np.random.Generator
) -> list[tuple[Tensor, ...]]:
    """For a sample of periods and items: features, then impressions and clicks, and a sampling weight."""
    examples = []
    for snapshot in timeline.replay(_thinned(times, _FIT_SNAPSHOTS)):
        following = (
            events.between(snapshot.time, snapshot.time + cadence)
            for events in (timeline.impressions, timeline.clicks)
        )
        impressions, clicks = (
            np.bincount(events.item, minlength=len(snapshot.items)) * snapshot.known for events in following
        )
        if not impressions.any():
            continue
        weights = impressions / impressions.sum() + snapshot.known / snapshot.known.sum()
        items, log_chance = ItemSampler(weights, _FIT_ITEMS, rng).sample()
        columns = (impressions[items], clicks[items], np.exp(-log_chance))
        examples.append((trend_features(snapshot, items), *(torch.from_numpy(c).float() for c in columns)))
    return examples
