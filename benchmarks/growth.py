"""How training and evaluation grow with the log and the catalogue, and what odd logs cost. Linux only.

python benchmarks/growth.py
"""

import multiprocessing
import resource
import time
from dataclasses import dataclass, replace

import numpy as np
from tabulate import tabulate

from caserec.config import Settings
from caserec.dataset import Dataset
from caserec.evaluation.ranking import rank_cases
from caserec.histories import Histories, Vocabulary
from caserec.memory import tune_memory
from caserec.models.neural import NeuralModel
from caserec.pipeline.experiment import Experiment
from caserec.training.trainer import Trainer

_CASES = 500
_SECONDS_OF_EPOCHS = 20  # at least, so that a shared machine's changes of speed average out


@dataclass(frozen=True)
class Shape:
    impressions: int = 600_000
    items: int = 10_000
    length: int = 40  # of a history
    slate: int = 1


SHAPES = {
    "600,000 impressions, 10,000 items": Shape(),
    "ten times the impressions": Shape(impressions=6_000_000),
    "a million items": Shape(impressions=2_400_000, items=1_000_000),
    "2,000 impressions, 200 items": Shape(impressions=2_000, items=200, length=20),
    "histories of 20,000": Shape(length=20_000),
    "slates of 200": Shape(length=1_000, slate=200),
}


def made_up(shape: Shape) -> Dataset:
    """Long-tailed items with nothing to learn, which costs the same. Training shows every item."""
    rng, users = np.random.default_rng(0), shape.impressions // shape.length
    split = np.maximum(np.arange(users) % 10 - 7, 0).astype(np.uint8).repeat(shape.length)
    item = (shape.items ** rng.random(len(split)) - 1).astype(np.int32)
    item[rng.choice(np.flatnonzero(split == 0), shape.items, replace=False)] = np.arange(shape.items)
    clicked = rng.random(len(item)) < 0.3
    histories = Histories.from_lengths(
        np.full(users, shape.length),
        item=item,
        clicked=clicked,
        feedback=clicked.astype(np.uint8),
        opens_slate=np.arange(len(item)) % shape.slate == 0,
    )
    user_ids, item_ids = (Vocabulary(np.arange(count).astype(str)) for count in (users, shape.items))
    return Dataset(histories, user_ids, item_ids, split, np.zeros_like(clicked), {"split": {"by": "user"}})


def measure(shape: Shape) -> dict[str, float]:
    tune_memory()
    run = Experiment(made_up(shape), Settings())
    settings = run.settings.recommender
    model = NeuralModel.untrained(settings, run.rewards, run.replay.end_of_training, None)
    data = run.training_data(None, settings)
    # Some batches first, so that compiling their kernels is not counted.
    Trainer(
        model, replace(data, logged=data.logged.select(slice(60_000 // shape.length))), settings, 0
    ).epoch(lambda _: None)
    trainer, started, epochs = Trainer(model, data, settings, 0), time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _SECONDS_OF_EPOCHS:
        trainer.epoch(lambda _: None)
        epochs += 1
    epoch, training_peak, steps = seconds / epochs, _peak_gb(), trainer.steps / epochs
    del trainer
    cases = run.validation.sample(_CASES)
    started = time.perf_counter()
    rank_cases(run.recommender(model.eval()), cases)
    return {
        "Epoch, s": epoch,
        "Step, ms": 1000 * epoch / steps,
        "Thousand impressions a second": data.logged.lengths.sum() / epoch / 1000,
        "Peak GB": training_peak,
        "Ranking a case, ms": 1000 * (time.perf_counter() - started) / len(cases),
        "Peak GB after ranking": _peak_gb(),
    }


def _peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def growth_table() -> str:
    """Each shape has a fresh process, and so a peak memory of its own."""
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        rows = [{"Log": name} | pool.apply(measure, [shape]) for name, shape in SHAPES.items()]
    return tabulate(rows, "keys", "github", floatfmt=".3g")


if __name__ == "__main__":
    print(growth_table())
