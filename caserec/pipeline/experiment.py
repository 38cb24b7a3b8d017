"""A dataset under one set of settings: what every stage shares, built when first needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caserec.config import Settings
from caserec.config.learning import ModelSettings
from caserec.dataset import TEST, VALIDATION, Dataset
from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases, Replay
from caserec.evaluation.ranking import rank_cases
from caserec.models.base import Model
from caserec.models.prior import TrendPrior
from caserec.pipeline.progress import say
from caserec.serving.recommender import Recommender, SeenFilter
from caserec.training.priors import PriorTable, fit_trend_prior, snapshot_times
from caserec.training.trainer import TrainingData
from caserec.tuning.seen_filter import choose_seen_filter
from caserec.units import MINUTE

STOPPING_CASES, STOPPING_PERIODS = 10_000, 100
_MIN_PERIODS = 24


@dataclass(frozen=True)
class Experiment:
    dataset: Dataset
    settings: Settings

    @cached_property
    def replay(self) -> Replay:
        cadence, time = self.settings.evaluation.snapshot_minutes * MINUTE, self.dataset.histories.time
        if time is not None and not self.dataset.split_by_time:
            # Held-out users span the whole log. In a short one, all would come before the first snapshot.
            cadence = min(cadence, max(int(np.ptp(time)) // _MIN_PERIODS, 1))
        return Replay(self.dataset, cadence)

    @property
    def rewards(self) -> list[float]:
        return list(self.settings.logs.rewards.values())

    @cached_property
    def hide_seen(self) -> SeenFilter:
        chosen = self.settings.evaluation.hide_seen
        return choose_seen_filter(self.dataset.training) if chosen == "auto" else chosen

    def held_out(self, split: int, *, random: bool = False, clicks_only: bool = True) -> Cases:
        dataset = self.dataset
        marked = (dataset.split == split) & (dataset.random == random)
        if dataset.profile.get("earlier_clicks"):  # history that a log lists with no time: never a case
            marked &= dataset.histories.time >= dataset.profile["first_time"]
        if clicks_only:
            marked &= dataset.histories.clicked
        return Cases.of(self.replay, marked, self.settings.evaluation.max_cases)

    @cached_property
    def validation(self) -> Cases:
        return self.held_out(VALIDATION)

    @cached_property
    def test(self) -> Cases:
        return self.held_out(TEST)

    @cached_property
    def stopping_cases(self) -> Cases:
        return self.validation.in_few_periods(STOPPING_PERIODS).sample(STOPPING_CASES)

    @cached_property
    def training_snapshot_times(self) -> np.ndarray:
        return snapshot_times(self.replay.training_timeline.impressions.time, self.replay.cadence)

    def fit_trend(self) -> TrendPrior | None:
        timeline, times = self.replay.training_timeline, self.training_snapshot_times
        trend = fit_trend_prior(timeline, times, self.replay.cadence, self.settings.seed)
        if trend is None and self.dataset.histories.time is not None:
            say("The training rows span too few snapshots to learn trends from. All-time counts stand in.")
        return trend

    def priors(self, trend: TrendPrior | None) -> PriorTable:
        return PriorTable.replay(trend, self.replay.training_timeline, self.training_snapshot_times)

    def training_data(self, trend: TrendPrior | None, settings: ModelSettings) -> TrainingData:
        priors = self.priors(trend) if settings.reads_context else None
        return TrainingData(self.dataset.items, self.dataset.training, priors)

    def recommender(self, model: Model) -> Recommender:
        return Recommender(model, self.hide_seen)

    def validate(self, model: Model) -> dict[str, float]:
        """Choices go by NDCG@50: it moves with NDCG@10, with less noise where hits are rare."""
        rank = rank_cases(self.recommender(model), self.stopping_cases, depth=50).rank
        return {
            "score": float(metrics.ndcg(rank, 50).mean()),
            "validation_ndcg_at_10": float(metrics.ndcg(rank, 10).mean()),
        }
