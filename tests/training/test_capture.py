"""What a CUDA graph needs of a step, checked with no GPU. test_cuda.py has the rest."""

import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from caserec.config import NEURAL_BASELINES, Settings
from caserec.training.losses import Objective
from caserec.training.negatives import ItemSampler
from tests.training.recipes import CAPTURED, Uncaptured, outcome, small_trainer, without_graphs

aten, META = torch.ops.aten, torch.device("meta")


def use_recorder(monkeypatch, recorder):
    monkeypatch.setattr("caserec.training.trainer.recorder_for", lambda device: recorder)


def tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


class DeviceOnly(TorchDispatchMode):
    """Refuses the host's tensors. Those on `meta` hold no values, so it refuses to read any back."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in tensors((args, kwargs, result)):
            assert tensor.is_meta, f"{operation} has a tensor on the host"
        # `tensor[...] = 0` makes such a scalar too, which CUDA passes as an argument of its kernel.
        assert operation is not aten.lift_fresh.default or not result.dim(), "a tensor is sent from the host"
        return result


def steps_on_meta(monkeypatch, settings):
    use_recorder(monkeypatch, Uncaptured())
    # These three do not know the device.
    monkeypatch.setattr(torch, "autocast", lambda *args, **kwargs: nullcontext())
    monkeypatch.setattr(
        sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda weights: None
    )
    monkeypatch.setattr(torch, "_fused_adamw_", lambda weights, *state, lr, **rest: weights[0].mul_(lr))
    trainer = small_trainer(settings, META, dropout=0.2)
    for source in trainer.sources:
        cut = source.plan(trainer.budget, trainer.planning)[-1]
        trainer._step(source, cut)
        with DeviceOnly():
            trainer._step(source, cut)
            trainer._average(10)
    return trainer


@pytest.mark.parametrize("name", CAPTURED)
def test_a_step_sends_nothing_to_the_device_and_reads_nothing_from_it(name, monkeypatch):
    trainer = steps_on_meta(monkeypatch, CAPTURED[name])
    assert len(trainer.graphs.replays) == len(trainer.sources)


# BERT4Rec reads back how many clicks it masked.
@pytest.mark.parametrize("name", [name for name in NEURAL_BASELINES if name not in ("sasrec", "bert4rec")])
def test_nor_does_a_baselines(name, monkeypatch):
    assert steps_on_meta(monkeypatch, Settings().recipe(name)).steps == 2


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda codes: int(codes.max()), "cannot be called on meta"),
        (lambda codes: codes[codes > 0], "nonzero|data-dependent"),
        (lambda codes: codes[torch.from_numpy(np.arange(2))], "on the host"),
        (lambda codes: torch.rand(2).to(codes.device), "on the host"),
    ],
)
def test_that_check_notices_traffic(fault, complaint, monkeypatch):
    prepare = Objective.prepare

    def faulty(self, batch, *negatives):
        fault(batch.shown)
        return prepare(self, batch, *negatives)

    monkeypatch.setattr(Objective, "prepare", faulty)
    with pytest.raises((AssertionError, RuntimeError), match=complaint):
        steps_on_meta(monkeypatch, CAPTURED["sasrec"])


class Tape(TorchDispatchMode):
    """A CUDA graph's semantics: the same kernels on the same memory, with no Python in between."""

    def __init__(self):
        super().__init__()
        self.kernels, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags and tensors((args, result)):
            self.kernels.append(
                (operation, *tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result)))
            )
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        if self.replays == 1:  # unlike a capture, the recording did the work
            return
        for operation, args, kwargs, result in self.kernels:
            for kept, fresh in zip(tensors(result), tensors(operation(*args, **kwargs)), strict=False):
                kept.copy_(fresh)


class Taping(Uncaptured):
    def __init__(self):
        self.tapes = []

    def capture(self, work):
        with Tape() as tape:
            work()
        self.tapes.append(tape)
        return tape.replay


def eager_and_replayed(monkeypatch, settings):
    use_recorder(monkeypatch, taping := Taping())
    outcomes = outcome(without_graphs(small_trainer(settings))), outcome(small_trainer(settings))
    assert sum(tape.replays - 1 for tape in taping.tapes) >= 5
    return outcomes


@pytest.mark.parametrize("name", CAPTURED)
def test_replaying_recorded_steps_on_other_batches_trains_the_same_weights(name, monkeypatch):
    torch.testing.assert_close(*eager_and_replayed(monkeypatch, CAPTURED[name]), atol=0, rtol=0)


def _draw_on_the_host(sampler, generator):
    return sampler._from(sampler.rng.uniform(0.1, 0.9))


def _shuffle_into_new_memory(sampler):
    sampler.items, sampler.edges, sampler.log_chance = sampler._shuffled()


@pytest.mark.parametrize(
    ("method", "fault"), [("draw", _draw_on_the_host), ("shuffle", _shuffle_into_new_memory)]
)
def test_that_check_notices_a_frozen_value_and_a_moved_tensor(method, fault, monkeypatch):
    monkeypatch.setattr(ItemSampler, method, fault)
    (eager, _), (replayed, _) = eager_and_replayed(monkeypatch, CAPTURED["sasrec"])
    assert eager != replayed


@pytest.mark.parametrize("name", CAPTURED)
def test_padding_changes_no_loss_and_no_gradient(name, monkeypatch):
    monkeypatch.setattr("caserec.training.trainer.compute_dtype", lambda device: torch.float32)
    # Padding takes random numbers of its own, so nothing here is left to chance.
    monkeypatch.setattr("caserec.training.losses._UNTIMED_SHARE", 0)
    certain = {"id_dropout": 0, "rare_impressions": 0, "negatives": 100}
    exact = small_trainer(CAPTURED[name], **certain)
    use_recorder(monkeypatch, Uncaptured())
    padded = small_trainer(CAPTURED[name], **certain)
    assert padded.epoch(lambda share: None) == pytest.approx(exact.epoch(lambda share: None), rel=1e-5)
    mean_gradients = (trainer.optimiser.state_dict()["state"] for trainer in (padded, exact))
    torch.testing.assert_close(*mean_gradients, atol=1e-5, rtol=1e-4)
