"""Trains one model on the training rows and settles its choices on validation."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch

from caserec.config import NEURAL_BASELINES
from caserec.config.learning import ModelSettings
from caserec.dataset import VALIDATION
from caserec.evaluation import metrics
from caserec.evaluation.ranking import click_chances
from caserec.models.baselines.counting import Popularity, Trending
from caserec.models.baselines.ease import Ease
from caserec.models.neural import NeuralModel
from caserec.models.prior import TrendPrior
from caserec.pipeline.experiment import STOPPING_CASES, STOPPING_PERIODS, Experiment
from caserec.pipeline.progress import Progress
from caserec.serving.click_probability import MODEL_ALONE
from caserec.serving.recommender import Recommender
from caserec.storage import pack, pack_recommender, unpack, unpack_recommender
from caserec.training.devices import best_device
from caserec.training.loop import Curve, Validator, train
from caserec.training.spectral import initialise_items
from caserec.trends import HALF_LIFE_HOURS
from caserec.tuning.blend import fit_blend
from caserec.tuning.reranker import fit_reranker

FINE_TUNING_RATE = 0.3  # of the learning rate, for training that goes on from finished weights
BLEND_CASES = 20_000


@dataclass(frozen=True)
class Fitted:
    """A model with what a run records of it."""

    name: str
    recommender: Recommender
    curve: Curve = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def network(self) -> NeuralModel:
        assert isinstance(self.recommender.model, NeuralModel)
        return self.recommender.model

    def pack(self) -> bytes:
        weights = np.frombuffer(pack_recommender(self.recommender), np.uint8)
        return pack({"name": self.name, "curve": self.curve, "params": self.params}, {"recommender": weights})

    @classmethod
    def unpack(cls, data: bytes) -> "Fitted":
        values, arrays, _ = unpack(data)
        recommender = unpack_recommender(arrays["recommender"].tobytes())
        if isinstance(recommender.model, NeuralModel):
            recommender.model.place(best_device())
        return cls(recommender=recommender, **values)

    def copy(self, name: str) -> "Fitted":
        return replace(Fitted.unpack(self.pack()), name=name)


def starting_model(experiment: Experiment, settings: ModelSettings, trend: TrendPrior | None) -> NeuralModel:
    torch.manual_seed(experiment.settings.seed)
    model = NeuralModel.untrained(settings, experiment.rewards, experiment.replay.end_of_training, trend)
    if settings.spectral_start:
        initialise_items(model, experiment.dataset.training, experiment.dataset.items)
    model.place(best_device())
    return model


def fit_network(
    experiment: Experiment,
    name: str,
    settings: ModelSettings,
    trend: TrendPrior | None,
    validate: Validator | None,
) -> Fitted:
    model, data = starting_model(experiment, settings, trend), experiment.training_data(trend, settings)
    curve = train(
        model, data, settings, experiment.settings.seed, validate, Progress(name, may_stop_early=True)
    )
    return Fitted(name, experiment.recommender(model), curve, asdict(settings))


def pretrain(experiment: Experiment, trend: TrendPrior | None) -> Fitted:
    """Line 1 of Algorithm 1."""
    return fit_network(experiment, "caserec", experiment.settings.recommender, trend, experiment.validate)


def fit_simulator(experiment: Experiment, trend: TrendPrior | None) -> Fitted:
    impressions = experiment.held_out(VALIDATION, clicks_only=False)
    impressions = impressions.in_few_periods(STOPPING_PERIODS).sample(STOPPING_CASES)

    def validate(model: NeuralModel) -> dict[str, float]:
        chance = click_chances(Recommender(model, "nothing", MODEL_ALONE), impressions)
        loss = float(metrics.log_loss(chance, impressions.clicked).mean())
        return {"score": -loss, "validation_log_loss": loss}

    return fit_network(experiment, "simulator", experiment.settings.simulator, trend, validate)


def blended(experiment: Experiment, fitted: Fitted, allowed_loss: float | None = None) -> Fitted:
    """Fit what goes on top of a trained network. For `allowed_loss`, see `fit_reranker`."""
    model, cases = fitted.network, experiment.validation.sample(BLEND_CASES)
    model.count_neighbours(experiment.dataset.training, experiment.dataset.items)
    fit_blend(model, fitted.recommender, cases.sample(BLEND_CASES // 2))
    if model.architecture.reads_context:
        fit_reranker(model, fitted.recommender, cases, experiment.settings.seed, allowed_loss)
    return fitted


def fit_baseline(experiment: Experiment, name: str) -> Fitted:
    settings, dataset = experiment.settings, experiment.dataset
    if name in NEURAL_BASELINES:
        fitted = fit_network(experiment, name, settings.recipe(name), None, experiment.validate)
        return blended(experiment, fitted)
    if name == "ease":
        ease = Ease.fit(dataset.training, dataset.items, settings.ease)
        return Fitted(name, experiment.recommender(ease), params=asdict(settings.ease))
    if name == "popularity":
        return Fitted(name, experiment.recommender(Popularity.of(experiment.replay.end_of_training)))
    assert name == "trending", name
    best = max(map(Trending, HALF_LIFE_HOURS), key=lambda model: experiment.validate(model)["score"])
    return Fitted(name, experiment.recommender(best), params=best.state().values)
