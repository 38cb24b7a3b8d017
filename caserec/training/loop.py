"""The one training loop, for every neural model and every stage."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from caserec.config.learning import ModelSettings
from caserec.histories import Histories, Vocabulary
from caserec.models.network import Network
from caserec.models.neural import NeuralModel
from caserec.training.batches import Examples
from caserec.training.devices import compute_dtype
from caserec.training.losses import Objective
from caserec.training.negatives import ItemSampler
from caserec.training.priors import PriorTable

Curve = list[dict[str, float]]  # an entry for each epoch
# Figures on validation data. Training keeps the weights whose "score" is highest.
Validator = Callable[[NeuralModel], dict[str, float]]
# Told the share of the epochs done, and the figures of an epoch that has just ended.
Reporter = Callable[[float, dict[str, float]], None]

_STEPS_PER_EPOCH = 100  # small logs get batches small enough for this many
_MIN_BATCH = 256
_WARM_UP_STEPS = 30
_AVERAGE_EVERY = 4  # steps


@dataclass(frozen=True)
class TrainingData:
    items: Vocabulary  # of the histories' codes
    logged: Histories
    priors: PriorTable | None = None
    counterfactual: Sequence[Histories] = field(default_factory=tuple)


def train(
    model: NeuralModel,
    data: TrainingData,
    settings: ModelSettings,
    seed: int,
    validate: Validator | None = None,
    report: Reporter = lambda share, figures: None,
) -> Curve:
    """Train in place. The model holds a running average of the weights that the optimiser moves.

    The average does the work of a falling learning rate without needing to know when training will stop.
    """
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    sources = [Examples(histories, settings) for histories in (data.logged, *data.counterfactual)]
    budget = int(np.clip(sources[0].size // _STEPS_PER_EPOCH, _MIN_BATCH, settings.batch_impressions))
    shown, click_rate = _target_counts(sources[0], len(data.items))
    priors = data.priors if settings.reads_context else None
    objective = Objective(model, settings, data.items, priors, shown, click_rate, budget, rng)
    negative_weights = (shown + 1.0) ** 0.75 * (objective.ids[:-1] >= 0)
    live = copy.deepcopy(model.network).train()
    optimiser = _optimiser(live, settings)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1 / _WARM_UP_STEPS, 1, _WARM_UP_STEPS)
    dtype = compute_dtype(model.device)
    model.trained_heads = [
        w > 0 for w in (settings.click_loss, settings.exposure_loss, settings.response_loss)
    ]
    curve: Curve = []
    best, best_epoch, steps = None, 0, 0
    for epoch in range(settings.epochs):
        plan = [(source, spans) for source in sources for spans in source.plan(budget, rng)]
        sampler = ItemSampler(negative_weights, settings.negatives - 1, rng)  # and the target
        total = torch.zeros((), device=model.device)
        for done, index in enumerate(rng.permutation(len(plan)), 1):
            source, spans = plan[index]
            with torch.autocast(model.device.type, dtype, enabled=dtype != torch.float32):
                loss = objective(live, source.batch(spans), *sampler.sample())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.detach()
            steps += 1
            if steps % _AVERAGE_EVERY == 0 or done == len(plan):
                horizon = min(settings.average * len(plan), steps / 4)
                _average_into(model.network, live, min(_AVERAGE_EVERY / horizon, 1))
            report((epoch + done / len(plan)) / settings.epochs, {})
        figures = {"train_loss": float(total) / max(len(plan), 1)}
        if not np.isfinite(figures["train_loss"]):
            raise FloatingPointError("Training diverged. Lower the learning rate.")
        model.eval()
        curve.append(figures | (validate(model) if validate else {}))
        report((epoch + 1) / settings.epochs, curve[-1])
        if validate and (best is None or curve[-1]["score"] > curve[best_epoch]["score"]):
            best, best_epoch = copy.deepcopy(model.network.state_dict()), epoch
        elif validate and epoch - best_epoch >= settings.patience:
            break
    if best is not None:
        model.network.load_state_dict(best)
    model.eval()
    return curve


def _target_counts(examples: Examples, items: int) -> tuple[np.ndarray, float]:
    """How often each item is a target, and the share of targets that are clicks."""
    histories = examples.histories
    shown = np.bincount(histories.item[examples.target], minlength=items)
    return shown, (np.count_nonzero(histories.clicked & examples.target) + 1) / (shown.sum() + 1)


def _optimiser(network: Network, settings: ModelSettings) -> torch.optim.Optimizer:
    matrices = [
        weights
        for weights in network.parameters()
        if weights.dim() > 1 and weights is not network.items.table
    ]
    others = [weights for weights in network.parameters() if weights.dim() <= 1]
    groups = [
        {
            "params": [network.items.table],
            "weight_decay": settings.table_decay,
            "lr": settings.learning_rate * settings.table_lr,
        },
        {"params": matrices, "weight_decay": settings.weight_decay},
        {"params": others, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, settings.learning_rate, betas=(0.9, 0.98), fused=True)


@torch.no_grad()
def _average_into(average: Network, live: Network, rate: float) -> None:
    for averaged, weights in zip(average.parameters(), live.parameters(), strict=True):
        averaged.lerp_(weights, rate)
