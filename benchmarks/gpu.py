"""Our training loop beside a plain one, and a GPU's accuracy beside the CPU's.

python benchmarks/gpu.py
python benchmarks/gpu.py --impressions 40000 --batch 256 --log sparse --preset quick    # for a CPU
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import torch
from growth import Shape, made_up
from logs import FILES, WORLDS, experiment_for
from tabulate import tabulate
from torch.utils.data import DataLoader

from caserec.config.learning import ModelSettings
from caserec.config.load import resolve_settings
from caserec.config.presets import PRESETS
from caserec.evaluation import metrics
from caserec.evaluation.ranking import rank_cases
from caserec.histories import Histories
from caserec.models.neural import NeuralModel
from caserec.models.windows import sent
from caserec.pipeline import fitting, rounds
from caserec.pipeline.experiment import Experiment
from caserec.training.batches import Batch
from caserec.training.devices import CPU, best_device, compute_dtype
from caserec.training.examples import Examples
from caserec.training.losses import Objective
from caserec.training.negatives import ItemSampler
from caserec.training.trainer import Trainer, TrainingData

_WARM_UP_EPOCHS, _TIMED_EPOCHS = 2, 2
_ROLLOUT_BLOCKS = 8


class PlainLoop:
    """A DataLoader's workers cut batches on the host, and each step is sent, run eagerly and read back.

    The model, loss, precision and batches are ours, and so is the code that cuts them.
    """

    def __init__(
        self, model: NeuralModel, data: TrainingData, settings: ModelSettings, budget: int, workers: int
    ) -> None:
        self.device, self.budget, self.workers = model.device, budget, workers
        self.rng, self.examples = np.random.default_rng(0), Examples(data.logged, settings)
        network = model.network.train()
        self.objective = Objective(model, network, settings, data.items, self.examples, data.priors, self.rng)
        self.sampler = ItemSampler(self.objective.negative_weights, settings.negatives - 1, self.rng)
        self.optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate)

    def epoch(self) -> float:
        plan: Any = self.examples.plan(self.budget, self.rng)
        loader = DataLoader(
            plan, None, shuffle=True, num_workers=self.workers, collate_fn=self.examples.batch
        )
        total, dtype = 0.0, compute_dtype(self.device)
        for batch in loader:
            negatives = (sent(part, self.device) for part in self.sampler.draw())
            with torch.autocast(self.device.type, dtype, enabled=dtype != torch.float32):
                loss = self.objective(self._sent(batch), *negatives) / self.budget
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.item()
        return total / len(plan)

    def _sent(self, batch: Batch) -> Batch:
        windows = batch.windows.to(self.device)
        tensors = {
            name: sent(part, self.device) for name, part in vars(batch).items() if torch.is_tensor(part)
        }
        return replace(batch, windows=windows, **tensors)


def seconds_and_loss(epoch: Callable[[], float]) -> tuple[float, float]:
    """Of the later epochs. Each ends by reading its loss, so the device has finished."""
    for _ in range(_WARM_UP_EPOCHS):
        epoch()
    started = time.perf_counter()
    losses = [epoch() for _ in range(_TIMED_EPOCHS)]
    return (time.perf_counter() - started) / _TIMED_EPOCHS, losses[-1]


def throughput(run: Experiment, batch: int, workers: int, device: torch.device) -> dict[str, float]:
    settings = replace(run.settings.recommender, batch_impressions=batch)
    data = run.training_data(None, settings)

    def model() -> NeuralModel:
        torch.manual_seed(0)
        untrained = NeuralModel.untrained(settings, run.rewards, run.replay.end_of_training, None)
        untrained.place(device)
        return untrained

    trainer = Trainer(model(), data, settings, 0)
    ours, our_loss = seconds_and_loss(partial(trainer.epoch, lambda _: None))
    plain, plain_loss = seconds_and_loss(PlainLoop(model(), data, settings, trainer.budget, workers).epoch)
    impressions = trainer.sources[0].size
    return {
        "Batch": trainer.budget,
        "Ours, impressions a second": round(impressions / ours),
        "Plain loop": round(impressions / plain),
        "Ratio": plain / ours,
        "Graphs": len(trainer.graphs.replays) if trainer.graphs else 0,
        "Our loss": our_loss,
        "Its loss": plain_loss,
    }


def accuracy(run: Experiment, device: torch.device) -> list[list[Any]]:
    trend = run.fit_trend()

    def fitted_on(place: torch.device, fit: Callable[..., fitting.Fitted]) -> fitting.Fitted:
        with patch.object(fitting, "best_device", lambda: place):
            return fit(run, trend)

    def ndcg(fitted: fitting.Fitted) -> float:
        return float(metrics.ndcg(rank_cases(fitted.recommender, run.validation).rank, 10).mean())

    trained = [fitted_on(place, fitting.pretrain) for place in (CPU, device)]
    simulators = [fitted_on(place, fitting.fit_simulator) for place in (CPU, device)]
    rows = [
        ["Trained there: validation NDCG@10", *map(ndcg, trained)],
        ["Trained there: the simulator's log loss", *(-max(e["score"] for e in s.curve) for s in simulators)],
    ]
    recommender, simulator = fitting.blended(run, trained[0]), simulators[0].network
    blocks = range(min(rounds.plan_round(run, 1).blocks, _ROLLOUT_BLOCKS))
    scores, made = [], []
    for place in (CPU, device):
        recommender.network.place(place)
        simulator.place(place)
        scores.append(ndcg(recommender))
        augmenter = rounds.Augmenter(run, simulator, trend)
        made.append(Histories.concatenate(augmenter.counterfactuals(recommender.network, 1, blocks)))
    new = made[0].target
    return [
        *rows,
        ["The CPU's weights, blended: validation NDCG@10", *scores],
        ["Their rollouts: mean weight of a click", *(h.simulated_click[new].mean() for h in made)],
        ["Their rollouts: items that are the CPU's", *((h.item == made[0].item)[new].mean() for h in made)],
    ]


@click.command()
@click.option(
    "--impressions", default=10_000_000, show_default=True, help="In the made-up log that is timed."
)
@click.option("--batch", "batches", multiple=True, default=(4096, 65_536), show_default=True)
@click.option("--workers", default=4, show_default=True, help="Of the plain loop's DataLoader.")
@click.option("--log", type=click.Choice([*WORLDS, *FILES]), default="feed", help="For accuracy.")
@click.option("--data", type=Path, default=Path(), help="The folder of a log that is not a demo world.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="default")
def main(impressions: int, batches: tuple[int, ...], workers: int, log: str, data: Path, preset: str) -> None:
    device = best_device()
    name = torch.cuda.get_device_name() if device.type == "cuda" else "the CPU again"
    if device == CPU:
        print("There is no GPU. This run only shows that the benchmark works.\n")
    settings = resolve_settings({"preset": preset, "augmentation": {"strategy": "self-improving"}})
    timed = Experiment(made_up(Shape(impressions, items=min(impressions // 10, Shape.items))), settings)
    rows = [throughput(timed, batch, workers, device) for batch in batches]
    print(tabulate(rows, "keys", "github", floatfmt=".3g", intfmt=","), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        run = Experiment(experiment_for(log, data, Path(scratch), seed=0).dataset, settings)
        print(tabulate(accuracy(run, device), [log, "CPU", name], "github", floatfmt=".4f"))


if __name__ == "__main__":
    main()
