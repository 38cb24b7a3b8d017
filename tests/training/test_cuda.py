"""A GPU trains, rolls out and evaluates as the CPU does."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from caserec.config import NEURAL_BASELINES, Settings
from caserec.config.load import resolve_settings
from caserec.evaluation.ranking import rank_cases
from caserec.histories import Histories
from caserec.pipeline import fitting, rounds
from caserec.pipeline.experiment import Experiment
from caserec.training.devices import CPU
from tests import synthetic
from tests.training.recipes import CAPTURED, outcome, small_trainer, without_graphs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GPU = torch.device("cuda")
SMALL = {"width": 16, "layers": 1, "steps": 8, "epochs": 4, "learning_rate": 0.02}


@pytest.mark.parametrize("name", CAPTURED)
def test_captured_steps_equal_eager_ones(name, monkeypatch):
    # Sums on a GPU come in any order, and bfloat16 would magnify the difference.
    monkeypatch.setattr("caserec.training.trainer.compute_dtype", lambda device: torch.float32)
    trainer = small_trainer(CAPTURED[name], GPU, dropout=0.2)
    captured_losses, captured_weights = outcome(trainer, epochs=3)
    assert trainer.graphs.replays
    losses, weights = outcome(without_graphs(small_trainer(CAPTURED[name], GPU, dropout=0.2)), epochs=3)
    assert captured_losses == pytest.approx(losses, rel=1e-3)
    torch.testing.assert_close(captured_weights["items.table"], weights["items.table"], atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", CAPTURED)
def test_a_replayed_step_does_not_wait_for_the_gpu(name):
    trainer = small_trainer(CAPTURED[name], GPU, dropout=0.2)
    source = trainer.sources[0]
    cut = source.plan(trainer.budget, trainer.planning)[-1]
    for _ in range(2):  # the warm-up and the capture
        trainer._step(source, cut)
    before = float(trainer.total_loss)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer._step(source, cut)
        trainer._average(10)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert float(trainer.total_loss) > before


@pytest.mark.parametrize("name", NEURAL_BASELINES)
def test_a_baselines_loss_is_near_the_cpus(name):
    cpu, gpu = (outcome(small_trainer(Settings().recipe(name), device), 5)[0] for device in (CPU, GPU))
    assert np.mean(gpu) == pytest.approx(np.mean(cpu), rel=0.2)


def experiment(strategy="random"):
    values = {"recommender": SMALL, "simulator": SMALL, "augmentation": {"length": 4, "strategy": strategy}}
    return Experiment(synthetic.planted(timed=False), resolve_settings(values))


def fitted_on(device, fit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "best_device", lambda: device)
        return fit(experiment(), None)


def test_training_is_as_accurate_as_on_the_cpu():
    cpu, gpu = (
        max(epoch["validation_ndcg_at_10"] for epoch in fitted_on(device, fitting.pretrain).curve)
        for device in (CPU, GPU)
    )
    assert cpu > 0.9
    assert gpu == pytest.approx(cpu, abs=0.03)


def test_the_same_weights_rank_as_on_the_cpu():
    run = experiment()
    fitted, ranks = fitting.blended(run, fitted_on(CPU, fitting.pretrain)), []
    for device in (CPU, GPU):
        fitted.network.place(device)
        ranks.append(rank_cases(replace(fitted.recommender, hide_seen="nothing"), run.test).rank)
    assert np.mean(ranks[0] == ranks[1]) > 0.99


@pytest.mark.parametrize("strategy", ["random", "self-improving"])
def test_the_same_weights_roll_out_as_on_the_cpu(strategy):
    recommender, simulator = (
        fitted_on(CPU, fit).network for fit in (fitting.pretrain, fitting.fit_simulator)
    )
    made = []
    for device in (CPU, GPU):
        recommender.place(device)
        simulator.place(device)
        augmenter = rounds.Augmenter(experiment(strategy), simulator, None)
        made.append(Histories.concatenate(augmenter.counterfactuals(recommender, 1)))
    cpu, gpu = made
    same = (cpu.item == gpu.item) & np.isclose(cpu.simulated_click, gpu.simulated_click, atol=1e-3)
    assert same[cpu.target].mean() > 0.98
