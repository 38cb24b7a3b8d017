"""The cases that every row of a study is judged on, and one row's outcome on them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
from torch import Tensor

from caserec.dataset import TEST
from caserec.evaluation.off_policy import Exposures
from caserec.evaluation.random_exposure import RandomGroups
from caserec.evaluation.ranking import rank_cases
from caserec.evaluation.scorecard import Scorecard
from caserec.histories import Requests
from caserec.models.base import Model, ModelState, Reading
from caserec.models.baselines.counting import Trending
from caserec.pipeline.comparison import judge_augmentation
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.fitting import Fitted
from caserec.pipeline.rounds import AUGMENTED, CONTROL
from caserec.serving.recommender import Recommender
from caserec.study.design import Row
from caserec.study.fits import model_in
from caserec.study.pieces import Piece
from caserec.trends import Snapshot

# One reward model for every row: the item's click rate times the user's.
_COUNTING = Recommender(Trending(np.inf), "nothing")


@dataclass(frozen=True)
class GivenClicksOnly(Model):
    """Section 4.1.2. The seen-item filter lies outside the model, and so still sees every impression."""

    model: Model

    def read(self, requests: Requests, snapshot: Snapshot) -> Reading:
        clicks = requests.histories.packed(requests.histories.clicked)
        return self.model.read(Requests(clicks, requests.now), snapshot)

    def score(self, requests: Requests, snapshot: Snapshot) -> Tensor:
        return self.read(requests, snapshot).scores()

    def state(self) -> NoReturn:
        raise TypeError("Store the model itself.")

    @classmethod
    def restore(cls, state: ModelState) -> NoReturn:
        raise TypeError("Restore the model itself.")


@dataclass(frozen=True)
class Bench:
    experiment: Experiment

    @cached_property
    def test(self) -> Scorecard:
        return Scorecard(self.experiment.test)

    @cached_property
    def random_clicks(self) -> Scorecard:
        return Scorecard(self.experiment.held_out(TEST, random=True))

    @cached_property
    def random_groups(self) -> RandomGroups:
        return RandomGroups.of(self.experiment.held_out(TEST, random=True, clicks_only=False))

    @cached_property
    def exposures(self) -> Exposures:
        return Exposures.of(self.experiment.replay, TEST, self.experiment.settings.evaluation.max_cases)

    def measure(self, row: Row, fit: Piece) -> Piece:
        fitted = model_in(fit, row.model) if row.model else self._as_the_main_flow_would(fit)
        recommender = fitted.recommender
        values = {"curve": fitted.curve, "params": fitted.params, "seconds": fit.values["seconds"]}
        if row.clicks_only:
            recommender = replace(recommender, model=GivenClicksOnly(recommender.model))
        else:
            values["validation"] = self.experiment.validate(recommender.model)
        ranking = rank_cases(recommender, self.test.cases)
        arrays = {"test": ranking.rank} | (self._on_exposure(recommender) if row.on_random_exposure else {})
        return Piece(values | {"breadth": self.test.breadth(ranking)}, arrays)

    def _as_the_main_flow_would(self, fit: Piece) -> Fitted:
        models = {name: model_in(fit, name) for name in fit.arrays}
        rankings = {name: rank_cases(m.recommender, self.experiment.validation) for name, m in models.items()}
        kept = judge_augmentation(self.experiment, models, rankings).passed
        fitted = models[AUGMENTED if kept else CONTROL]
        return replace(fitted, params=fitted.params | {"augmentation_kept": kept})

    def _on_exposure(self, recommender: Recommender) -> dict[str, np.ndarray]:
        arrays = {}
        if len(self.random_clicks.cases):
            arrays["random"] = rank_cases(recommender, self.random_clicks.cases).rank
        if len(self.random_groups):
            arrays["group_auc"] = self.random_groups.judge(recommender)["auc"]
        if len(self.exposures):
            arrays |= asdict(self.exposures.weigh(recommender, reward_model=_COUNTING))
        return arrays
