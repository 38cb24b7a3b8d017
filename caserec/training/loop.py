"""The one training loop, for every neural model and every stage."""

import copy
import pickle
from collections.abc import Callable
from functools import partial

import torch

from caserec.config.learning import ModelSettings
from caserec.models.neural import NeuralModel
from caserec.training.distributed import leader_says, process_group
from caserec.training.trainer import Trainer, TrainingData

Curve = list[dict[str, float]]  # an entry for each epoch
# Figures on validation data. Training keeps the weights whose "score" is highest.
Validator = Callable[[NeuralModel], dict[str, float]]
# Told the share of the epochs done, and the figures of an epoch that has just ended.
Reporter = Callable[[float, dict[str, float]], None]

_ROWS_PER_GPU = 2_000_000  # with fewer, starting another process costs more than it saves


def train(
    model: NeuralModel,
    data: TrainingData,
    settings: ModelSettings,
    seed: int,
    validate: Validator | None = None,
    report: Reporter = lambda share, figures: None,
    processes: int | None = None,
) -> Curve:
    """Train in place, on as many of the machine's GPUs as the data can keep busy."""
    on_gpus = model.device.type == "cuda"
    if processes is None:
        processes = min(torch.cuda.device_count() * on_gpus, int(data.logged.lengths.sum()) // _ROWS_PER_GPU)
    model.eval()
    if processes <= 1:
        return _run_epochs(Trainer(model, data, settings, seed), validate, report)
    # As bytes, since torch would otherwise share the weights' memory between the processes.
    follow = partial(_follow, pickle.dumps((model, data, settings, seed)), processes)
    with process_group(processes, follow, on_gpus):
        return _run_epochs(Trainer(model, data, settings, seed, 0, processes), validate, report)


def _follow(job: bytes, ranks: int, rank: int) -> None:
    model, data, settings, seed = pickle.loads(job)
    if model.device.type == "cuda":
        model.place(torch.device("cuda", rank))
    _run_epochs(Trainer(model, data, settings, seed, rank, ranks), None, lambda share, figures: None)


def _run_epochs(trainer: Trainer, validate: Validator | None, report: Reporter) -> Curve:
    model, settings = trainer.model, trainer.settings
    curve: Curve = []
    best, best_epoch = None, 0
    for epoch in range(settings.epochs):
        loss = trainer.epoch(lambda share: report((len(curve) + share) / settings.epochs, {}))
        model.eval()
        curve.append({"train_loss": loss, "batches": trainer.batches} | (validate(model) if validate else {}))
        report(len(curve) / settings.epochs, curve[-1])
        if validate and (best is None or curve[-1]["score"] > curve[best_epoch]["score"]):
            best, best_epoch = copy.deepcopy(model.network.state_dict()), epoch
        if leader_says(best is not None and epoch - best_epoch >= settings.patience):
            break
    if best is not None:
        model.network.load_state_dict(best)
    model.eval()
    return curve
