from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from caserec.config.load import resolve_settings
from caserec.errors import CaserecError
from caserec.evaluation.ranking import rank_cases
from caserec.models.neural import NeuralModel
from caserec.pipeline.experiment import Experiment
from caserec.training.loop import train
from tests import synthetic

SMALL = {"width": 16, "layers": 1, "steps": 8, "epochs": 3, "learning_rate": 0.02}


def trained(validate=None, processes=None, users=300, **overrides):
    run = Experiment(synthetic.planted(users, timed=False), resolve_settings({"recommender": SMALL}))
    settings = replace(run.settings.recommender, **overrides)
    torch.manual_seed(0)
    model = NeuralModel.untrained(settings, run.rewards, run.replay.end_of_training, None)
    curve = train(model, run.training_data(None, settings), settings, 0, validate, processes=processes)
    return run, model, curve


def test_training_stops_when_validation_stalls_and_keeps_the_best_epoch():
    scores, tables = iter([1, 3, 2, 2, 9]), []

    def validate(model):
        tables.append(model.network.items.table.detach().clone())
        return {"score": next(scores)}

    _, model, curve = trained(validate, users=20, epochs=5, patience=2)
    assert [epoch["score"] for epoch in curve] == [1, 3, 2, 2]
    assert [torch.equal(table, model.network.items.table) for table in tables] == [False, True, False, False]


def test_two_processes_share_the_batches_and_learn_the_rule(monkeypatch):
    from caserec.training.trainer import Trainer

    steps, step = [], Trainer._step
    monkeypatch.setattr(Trainer, "_step", lambda self, *cut: (steps.append(self.ranks), step(self, *cut)))
    trained(epochs=1)
    scores = iter([1, 2, 3, 4, 5, 0])
    run, model, curve = trained(lambda _: {"score": next(scores)}, processes=2, epochs=9, patience=1)
    assert len(curve) == 6
    assert steps.count(2) / 6 == pytest.approx(steps.count(1) / 2, abs=1.5)
    assert np.mean(rank_cases(replace(run.recommender(model), hide_seen="nothing"), run.test).rank == 1) > 0.9


def test_divergence_is_an_error_not_a_model():
    with pytest.raises(CaserecError, match="diverged"):
        trained(users=20, learning_rate=1e30)


def test_float32_hardware_learns_the_rule_too(monkeypatch):
    monkeypatch.setattr("caserec.training.trainer.compute_dtype", lambda device: torch.float32)
    run, model, _ = trained()
    assert np.mean(rank_cases(replace(run.recommender(model), hide_seen="nothing"), run.test).rank == 1) > 0.9


def test_a_seed_gives_the_same_weights_on_several_threads(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    first, second = (trained(users=60, epochs=1)[1].state_dict() for _ in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
