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
from caserec.serving.recommender import Recommender, SeenFilter
from caserec.training.priors import PriorTable, fit_trend_prior, snapshot_times
from caserec.training.trainer import TrainingData
from caserec.trends import MINUTE
from caserec.tuning.seen_filter import choose_seen_filter

STOPPING_CASES = 10_000


@dataclass(frozen=True)
class Experiment:
    dataset: Dataset
    settings: Settings

    @cached_property
    def replay(self) -> Replay:
        return Replay(self.dataset, self.settings.evaluation.snapshot_minutes * MINUTE)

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
        return self.validation.sample(STOPPING_CASES)

    @cached_property
    def training_snapshot_times(self) -> np.ndarray:
        times = self.replay.training_timeline.impressions.time
        return snapshot_times(int(times[0]), int(times[-1]), self.replay.cadence)

    def fit_trend(self) -> TrendPrior | None:
        return fit_trend_prior(
            self.replay.training_timeline, self.training_snapshot_times, self.settings.seed
        )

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
