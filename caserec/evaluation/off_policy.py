"""The click rate that a recommender's lists would get, from slates that another policy drew at known odds.

The click rate is the chance of a click on an item of the top k, averaged over lists. Both estimators assume
that this chance depends on neither the item's position nor the rest of its slate.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from caserec.evaluation.cases import Cases, Replay
from caserec.evaluation.intervals import Bootstrap, Estimate
from caserec.histories import UNKNOWN, ranges
from caserec.serving.recommender import Recommender


class ClickRate(TypedDict):
    snips: Estimate
    doubly_robust: Estimate
    effective_sample_size: float  # the estimates are as sure as a plain mean of this many impressions


@dataclass(frozen=True)
class WeightedSlates:
    """Sums over each slate's impressions that the recommender lists, weighted by 1 / (k × propensity).

    The estimators take how often each slate is drawn, which is how they are resampled.
    """

    lists: np.ndarray  # [slates, k]
    weight: np.ndarray
    squared_weight: np.ndarray
    clicks: np.ndarray
    predicted_clicks: np.ndarray
    predicted_rate: np.ndarray  # of the whole list, unweighted

    def snips(self, draws: np.ndarray) -> float:
        """Self-normalised inverse propensity scoring (Swaminathan and Joachims, 2015)."""
        return self._weighted_mean(self.clicks, draws)

    def doubly_robust(self, draws: np.ndarray) -> float:
        """The predicted rate, plus SNIPS of the prediction's error (after Dudík, Langford and Li, 2011)."""
        error = self._weighted_mean(self.clicks - self.predicted_clicks, draws)
        return float(np.average(self.predicted_rate, weights=draws)) + error

    def _weighted_mean(self, sums: np.ndarray, draws: np.ndarray) -> float:
        weight = draws @ self.weight
        return float(draws @ sums / weight) if weight else float("nan")


@dataclass(frozen=True)
class Exposures:
    """Held-out slates with impressions whose propensity is logged, or follows from random exposure."""

    slates: Cases  # the first such impression of each
    rows: np.ndarray  # every such impression of the split, in order

    @classmethod
    def of(cls, replay: Replay, split: int, limit: int) -> "Exposures":
        """At most `limit` slates, each of them whole."""
        dataset = replay.dataset
        known = dataset.random if dataset.propensity is None else dataset.random | (dataset.propensity > 0)
        rows = np.flatnonzero(known & (dataset.split == split))
        _, first = np.unique(replay.slate_starts[rows], return_index=True)
        return cls(Cases(replay, rows[first]).sample(limit), rows)

    def __len__(self) -> int:
        return len(self.slates)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.slates.users)

    def click_rate(
        self, recommender: Recommender, k: int = 10, reward_model: Recommender | None = None
    ) -> ClickRate | None:
        """None if no impression is in the recommender's lists."""
        return self.estimate(self.weigh(recommender, k, reward_model))

    def estimate(self, weighted: WeightedSlates) -> ClickRate | None:
        if not weighted.weight.any():
            return None
        return {
            "snips": self.bootstrap.statistic(weighted.snips),
            "doubly_robust": self.bootstrap.statistic(weighted.doubly_robust),
            "effective_sample_size": float(weighted.weight.sum() ** 2 / weighted.squared_weight.sum()),
        }

    def weigh(
        self, recommender: Recommender, k: int = 10, reward_model: Recommender | None = None
    ) -> WeightedSlates:
        """`reward_model`, by default the recommender itself, predicts clicks for doubly robust."""
        lists, predicted = np.full((len(self), k), UNKNOWN), np.zeros((len(self), k))
        catalogue = np.empty(len(self))
        for which, requests, snapshot in self.slates.periods():
            items = recommender.recommend(requests, snapshot, k).items
            chances = (reward_model or recommender).click_probability(requests, items, snapshot)
            lists[which, : items.shape[1]], predicted[which, : items.shape[1]] = items, chances
            catalogue[which] = snapshot.catalogue_size
        listed = lists != UNKNOWN
        length = listed.sum(1).clip(1)

        rows, slate = self._impressions
        histories = self.slates.replay.dataset.histories
        matches = lists[slate] == histories.item[rows, None]
        weight = matches.any(1) / (length[slate] * self._propensities(catalogue))
        sums = (
            weight,
            weight**2,
            weight * histories.clicked[rows],
            weight * (predicted[slate] * matches).sum(1),
        )
        total, squared, clicks, predicted_clicks = (np.bincount(slate, each, len(self)) for each in sums)
        return WeightedSlates(
            lists, total, squared, clicks, predicted_clicks, (predicted * listed).sum(1) / length
        )

    @cached_property
    def _impressions(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the chosen slates, and the slate of each."""
        starts = self.slates.replay.slate_starts
        of_rows, chosen = starts[self.rows], starts[self.slates.rows]
        index, slate = ranges(
            np.searchsorted(of_rows, chosen), np.searchsorted(of_rows, chosen, side="right")
        )
        return self.rows[index], slate

    def _propensities(self, catalogue: np.ndarray) -> np.ndarray:
        """Where none is logged, a slate's random impressions are uniform over its snapshot's catalogue."""
        dataset, (rows, slate) = self.slates.replay.dataset, self._impressions
        drawn = np.bincount(slate, dataset.random[rows], len(self))
        uniform = (drawn / np.maximum(catalogue, drawn.clip(1)))[slate]
        if dataset.propensity is None:
            return uniform
        return np.where(dataset.propensity[rows] > 0, dataset.propensity[rows], uniform)
