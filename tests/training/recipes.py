"""Small trainers whose steps use every kind of input: times, trends, features, slates, counterfactuals."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import torch

from caserec.config import Settings
from caserec.config.load import resolve_settings
from caserec.models.neural import NeuralModel
from caserec.models.prior import TrendPrior
from caserec.pipeline.experiment import Experiment
from caserec.training.devices import CPU
from caserec.training.trainer import Trainer
from tests import synthetic

CAPTURED = {
    "default": Settings().recommender,
    "simulator": Settings().simulator,
    "sasrec": Settings().sasrec,
    "paper": resolve_settings({"preset": "paper"}).recommender,
}
_SMALL = {"width": 8, "heads": 2, "layers": 1, "steps": 8, "state_length": 2, "negatives": 20, "dropout": 0}


@cache
def _experiment():
    dataset = synthetic.noise(users=40, slate=3)
    features = pa.table(
        {
            "item_id": dataset.items.ids,
            "tags": [[f"tag{code % 3}"] for code in range(50)],
            "numbers": [[float(code)] for code in range(50)],
            "vector": pa.nulls(50, pa.list_(pa.float32())),
        }
    )
    return Experiment(replace(dataset, features=features), Settings())


@cache
def _priors():
    torch.manual_seed(0)
    return _experiment().priors(TrendPrior().requires_grad_(False))


def small_trainer(settings, device=CPU, **changes):
    run, priors, settings = _experiment(), _priors(), replace(settings, **_SMALL | changes)
    torch.manual_seed(0)
    model = NeuralModel.untrained(settings, [0, 1, 2], run.replay.end_of_training, None)
    model.place(device)
    logged = run.dataset.training
    data = replace(run.training_data(None, replace(settings, reads_context=False)), priors=priors)
    if settings.click_loss and settings.relabel | settings.reads_context:
        weight = np.random.default_rng(0).random(len(logged.item), np.float32)
        data = replace(data, counterfactual=[replace(logged.select(slice(12)), simulated_click=weight)])
    return Trainer(model, data, settings, 0)


def without_graphs(trainer):
    """Its batches stay padded, so it draws the same random numbers."""
    trainer.graphs = None
    return trainer


def outcome(trainer, epochs=2):
    """The losses and the averaged weights."""
    losses = [trainer.epoch(lambda share: None) for _ in range(epochs)]
    return losses, trainer.model.network.state_dict()


class Uncaptured:
    """A recorder that pads batches as for graphs, and then runs every step afresh."""

    def warm_up(self, work):
        work()

    def capture(self, work):
        return work
