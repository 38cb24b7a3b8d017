"""One process's optimiser steps, an epoch at a time."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from caserec.config.learning import ModelSettings
from caserec.errors import require
from caserec.histories import Histories, Vocabulary
from caserec.models.backbone import Dropout
from caserec.models.neural import NeuralModel
from caserec.threads import stop_if_abandoned
from caserec.training.baselines.objectives import objective_for
from caserec.training.batches import Cut
from caserec.training.devices import compute_dtype
from caserec.training.examples import Examples
from caserec.training.graphs import Graphs, recorder_for
from caserec.training.losses import Objective
from caserec.training.muon import Muon, block_matrices
from caserec.training.negatives import ItemSampler
from caserec.training.priors import PriorTable
from caserec.training.rows import RowOptimiser

_STEPS_PER_EPOCH = 100  # small logs get batches small enough for this many
_MIN_IMPRESSIONS, _MIN_CLICKS = 256, 32  # in a batch
_WARM_UP_STEPS = 30
_AVERAGE_EVERY = 4  # steps
_BETAS = (0.9, 0.98)
_DENSE_ITEMS = 20_000  # up to here, updating every item's vector is a small part of a step


@dataclass(frozen=True)
class TrainingData:
    items: Vocabulary  # of the histories' codes
    logged: Histories
    priors: PriorTable | None = None
    counterfactual: Sequence[Histories] = ()
    is_control: bool = False  # repeat logged batches in place of the counterfactual ones


class Trainer:
    """Moves a copy of the model's network, and keeps a running average of it in the model.

    The average does the work of a falling learning rate without needing to know when training will stop.
    """

    def __init__(
        self,
        model: NeuralModel,
        data: TrainingData,
        settings: ModelSettings,
        seed: int,
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        self.model, self.settings, self.rank, self.ranks = model, settings, rank, ranks
        # Every process makes the same plan and takes its share; its other draws are its own.
        self.planning, self.rng = np.random.default_rng(seed), np.random.default_rng([seed, rank, 1])
        device, logs = model.device, (data.logged, *data.counterfactual)
        draws = torch.manual_seed(int(self.rng.integers(2**31))).initial_seed()
        # Two trainers may share the CPU's threads, so each has a generator. Graphs know only a GPU's own.
        self.generator = torch.Generator().manual_seed(draws + 1) if device.type == "cpu" else None
        recorder = recorder_for(device) if ranks == 1 and _is_static(settings) else None
        self.graphs = Graphs(recorder) if recorder else None
        self.sources = [
            Examples(histories, settings, device, few_shapes=bool(recorder)) for histories in logs
        ]
        logged, smallest = self.sources[0], _MIN_CLICKS if settings.clicks_only else _MIN_IMPRESSIONS
        self.budget = int(np.clip(logged.size // _STEPS_PER_EPOCH, smallest, settings.batch_impressions))
        self.batches, self.is_control = 0, data.is_control
        self.live = copy.deepcopy(model.network).train()
        priors = data.priors if settings.reads_context else None
        objective = objective_for(settings)(model, self.live, settings, data.items, logged, priors, self.rng)
        for module in objective.modules():
            if isinstance(module, Objective | Dropout):
                module.generator = self.generator
        # The target is a candidate too.
        self.sampler = ItemSampler(objective.negative_weights, settings.negatives - 1, self.rng, device)
        self.objective: nn.Module = objective
        if ranks > 1:
            self.objective = nn.parallel.DistributedDataParallel(objective, find_unused_parameters=True)
        self.pairs = list(zip(model.network.parameters(), self.live.parameters(), strict=True))
        self.rows, table = None, self.live.items.table
        # A GPU updates a whole table sooner than it finds the rows, and cannot share sparse gradients.
        if len(table) > _DENSE_ITEMS and device.type == "cpu" and ranks == 1:
            self.live.items.sparse = True
            self.rows = RowOptimiser(table, model.network.items.table, _BETAS[1], settings.weight_decay)
            self.pairs = [pair for pair in self.pairs if pair[1] is not table]
        self.learning_rate = torch.zeros((), device=device)  # a graph would freeze a float
        self.dtype, self.total_loss = compute_dtype(device), torch.zeros((), device=device)
        matrices = block_matrices(self.live) if settings.optimiser == "muon" else []
        self.muon = (
            Muon(matrices, self.learning_rate, settings.weight_decay, self.dtype) if matrices else None
        )
        rest = [weights for _, weights in self.pairs if not any(weights is matrix for matrix in matrices)]
        decays: list[dict[str, Any]] = [
            {"params": [weights for weights in rest if weights.dim() > 1]},
            {"params": [weights for weights in rest if weights.dim() <= 1], "weight_decay": 0},
        ]
        self.optimiser = torch.optim.AdamW(
            [group | {"lr": self.learning_rate} for group in decays],
            betas=_BETAS,
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=bool(recorder),
        )
        self.steps, self.from_scratch = 0, not any(model.trained_heads)
        model.trained_heads = [loss > 0 for loss in settings.losses]

    def epoch(self, report: Callable[[float], None]) -> float:
        """Returns the mean loss."""
        plan = [(source, cut) for source in self.sources for cut in source.plan(self.budget, self.planning)]
        self.batches = len(plan)
        if self.is_control:
            plan = [(source, cut) for source, cut in plan if source is self.sources[0]]
        order = self.planning.permutation(len(plan))
        order = np.resize(order, -(-self.batches // self.ranks) * self.ranks)[self.rank :: self.ranks]
        self.sampler.shuffle()
        self.total_loss.zero_()
        for done, index in enumerate(order, 1):
            stop_if_abandoned()
            self._step(*plan[index])
            if self.steps % _AVERAGE_EVERY == 0 or done == len(order):
                # The average spans an epoch, but must soon forget weights that started at random.
                self._average(min(len(order), self.steps / 4) if self.from_scratch else len(order))
            report(done / len(order))
        if self.rows:
            self.rows.settle()
        loss = float(self.total_loss) / max(len(order), 1)
        require(math.isfinite(loss), "Training diverged. Lower the learning_rate in the settings.")
        return loss

    def _step(self, source: Examples, cut: Cut) -> None:
        self.steps += 1
        learning_rate = self.settings.learning_rate * min(self.steps / _WARM_UP_STEPS, 1)
        self.learning_rate.fill_(learning_rate)
        if self.graphs:
            kind = (source, cut.shape)
            self.graphs.run(kind, lambda spans: self._descend(source, Cut(cut.shape, spans)), cut.spans)
        else:
            self._descend(source, cut)
        if self.rows:
            self.rows.step(learning_rate)

    def _descend(self, source: Examples, cut: Cut) -> None:
        """The device's part of a step. Whatever differs between batches of one shape is in a tensor."""
        self.live.zero_grad()
        batch, negatives = source.batch(cut), self.sampler.draw(self.generator)
        mixed = self.dtype != torch.float32
        with torch.autocast(self.model.device.type, self.dtype, mixed, cache_enabled=False):
            loss = self.objective(batch, *negatives) / self.budget
        loss.backward()
        self.optimiser.step()
        if self.muon:
            self.muon.step()
        self.total_loss += loss.detach()

    @torch.no_grad()
    def _average(self, horizon: float) -> None:
        share = min(_AVERAGE_EVERY / horizon, 1)
        averaged, weights = zip(*self.pairs, strict=True)
        torch._foreach_lerp_(averaged, weights, share)  # one launch on a GPU
        if self.rows:
            self.rows.average(share)


def _is_static(settings: ModelSettings) -> bool:
    """Whether a step is known to be the same kernels for every batch of a shape, padding and all."""
    plain = objective_for(settings) is Objective and settings.network == "transformer"
    return plain and settings.tokeniser != "state-action"  # whose tokens depend on the size of a slate
