"""Brings an evaluated model up to the log's newest row."""

from dataclasses import asdict, replace

import numpy as np

from caserec.config.learning import ModelSettings
from caserec.dataset import TRAIN
from caserec.models.base import Model
from caserec.models.baselines.counting import Popularity
from caserec.models.baselines.ease import Ease
from caserec.models.neural import NeuralModel
from caserec.pipeline import renewal
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.fitting import FINE_TUNING_RATE, Fitted
from caserec.pipeline.progress import Progress
from caserec.serving.stored import StoredModel
from caserec.training.devices import best_device
from caserec.training.loop import train
from caserec.training.priors import PriorTable, fit_trend_prior, snapshot_times
from caserec.training.trainer import TrainingData
from caserec.trends import Timeline

EPOCHS = 2


def catch_up(experiment: Experiment, challenger: Fitted, warm: bool = False) -> Fitted:
    """A fixed budget on the validation and test period. Split by user, held-out users stay untouched."""
    if not experiment.dataset.split_by_time:
        return challenger
    if not isinstance(challenger.recommender.model, NeuralModel):
        recounted = _recounted(experiment, challenger.recommender.model)
        return replace(challenger, recommender=replace(challenger.recommender, model=recounted))
    fitted = challenger.copy(challenger.name)
    if warm:  # after the gate, which read the test rows, and before the network learns them
        fitted = renewal.refitted(experiment, fitted)
    settings, dataset = experiment.settings.recipe(fitted.name), experiment.dataset
    model, replay = fitted.network, experiment.replay
    if model.trend is not None:
        # Over a chain of warm starts, counts and ages would outgrow what the trend model has seen.
        times = snapshot_times(replay.timeline.impressions.time, replay.cadence)
        model.trend = (
            fit_trend_prior(replay.timeline, times, replay.cadence, experiment.settings.seed) or model.trend
        )
    model.grow(replay.timeline.latest())
    if warm:
        rows, recipe = renewal.with_replayed_rows(dataset), replace(settings, epochs=1)
        if settings.spectral_start:
            renewal.refactorise_items(model, dataset, rows, experiment.settings.seed)
    else:
        rows, recipe = dataset.split != TRAIN, _fine_tuning(settings)
    _train_on(experiment, model, recipe, rows, replay.timeline)
    model.count_neighbours(dataset.histories, dataset.items)
    return fitted


def _fine_tuning(settings: ModelSettings) -> ModelSettings:
    return replace(settings, epochs=EPOCHS, learning_rate=settings.learning_rate * FINE_TUNING_RATE)


def _recounted(experiment: Experiment, model: Model) -> Model:
    dataset = experiment.dataset
    if isinstance(model, Ease):
        return Ease.fit(dataset.with_targets(~dataset.random), dataset.items, experiment.settings.ease)
    return Popularity.of(experiment.replay.timeline.latest()) if isinstance(model, Popularity) else model


def warm_start(experiment: Experiment, champion: StoredModel) -> Fitted:
    """The champion's weights, trained on the training rows that it has not seen."""
    dataset, settings = experiment.dataset, experiment.settings.recommender
    fitted = Fitted(
        "caserec", experiment.recommender(champion.predictor().recommender.model), [], asdict(settings)
    )
    fitted.network.place(best_device())
    rows = (dataset.split == TRAIN) & (dataset.histories.time > champion.card["trained_until"])
    # A day's rows usually all go to validation and test. The champion must then meet itself unchanged,
    # or noise would decide the gate.
    if rows.any():
        timeline = experiment.replay.training_timeline
        fitted.network.grow(timeline.latest())
        _train_on(experiment, fitted.network, _fine_tuning(settings), rows, timeline)
        fitted.network.count_neighbours(dataset.training, dataset.items)
    return fitted


def _train_on(
    experiment: Experiment, model: NeuralModel, settings: ModelSettings, rows: np.ndarray, timeline: Timeline
) -> None:
    dataset = experiment.dataset
    assert dataset.histories.time is not None
    if not (rows & ~dataset.random).any():
        return
    priors = None
    if settings.reads_context:
        ticks = snapshot_times(dataset.histories.time[rows], experiment.replay.cadence)
        priors = PriorTable.replay(model.trend, timeline, ticks)
    recipe = replace(settings, max_history=None)
    data = TrainingData(dataset.items, dataset.with_targets(rows), priors)
    train(model, data, recipe, experiment.settings.seed, report=Progress("catching up"))
