"""caserec beside RecTools, in one run, on the KuaiRand histories. Use an otherwise idle machine.

    python -m venv peer && peer/bin/pip install 'rectools[torch]' 'pyarrow<20'
    python benchmarks/speed.py DATA peer/bin/python [--part NAME]...

DATA holds histories.parquet. Times of training leave out validation, on both sides.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median
from unittest.mock import patch

import click
import numpy as np
from flow import CASEREC, measure_commands, measure_flow
from growth import growth_table
from logs import experiment_for
from rectools_run import PeerRun, run_rectools
from serving import measure_pyfunc, measure_server
from torch import Tensor

from caserec.config.learning import ModelSettings
from caserec.config.load import resolve_settings
from caserec.evaluation import metrics
from caserec.evaluation.ranking import rank_cases
from caserec.histories import Histories, Requests
from caserec.memory import tune_memory
from caserec.models.network import ItemTable, Moments, Network
from caserec.models.neural import NeuralModel
from caserec.models.stream import Stream
from caserec.models.windows import Windows
from caserec.pipeline import fitting, rounds
from caserec.pipeline.experiment import Experiment
from caserec.training.loop import train
from caserec.training.trainer import Trainer

# The size of our SASRec. 30 clicks hold 96% of this log's, and RecTools pays for padding. Its positions,
# which count back from a user's last click, cost it a tenth of its accuracy here.
RECTOOLS = {
    "n_blocks": 2,
    "n_heads": 2,
    "n_factors": 64,
    "session_max_len": 30,
    "loss": "softmax",
    "use_pos_emb": False,
    "pos_encoding_kwargs": {"use_scale_factor": True},
    "lr": 0.002,
    "batch_size": 128,
    "precision": "bf16-mixed",
    "epochs": 18,
}
_ROLLOUT_BLOCKS = 8
_CHECKS_PER_EPOCH = 10
# Above this share of its best, RecTools' curve is nearly level, and chance picks its best epoch.
_LEVEL = 0.95


class Reached(Exception):
    pass


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@dataclass
class Speed:
    run: Experiment
    peer_python: Path
    scratch: Path

    @cached_property
    def peer(self) -> PeerRun:
        peer = run_rectools(self.peer_python, self.run, RECTOOLS)
        print(
            f"RecTools by epoch: NDCG@10 {np.round(peer.ndcg, 4)}, seconds {np.round(peer.epoch_seconds, 1)}"
        )
        return peer

    @property
    def peer_epoch(self) -> float:
        return median(self.peer.epoch_seconds)

    def fit(self, settings: ModelSettings) -> NeuralModel:
        return fitting.fit_network(self.run, "timing", settings, self.run.fit_trend(), None).network

    def accuracy(self) -> Iterator[str]:
        """Ours counts from the ingested log: the spectral start too. It has no blend or reranker yet."""
        wanted = max(self.peer.ndcg)
        run, settings = self.run, self.run.settings.recommender
        curve: list[float] = []
        validating: list[float] = []

        def check(share: float, figures: dict[str, float]) -> None:
            if share * settings.epochs * _CHECKS_PER_EPOCH < len(curve) + 1:
                return
            paused = time.perf_counter()
            ranking = rank_cases(run.recommender(model.eval()), run.validation)
            curve.append(metrics.ndcg(ranking.rank, 10).mean())
            validating.append(time.perf_counter() - paused)
            if curve[-1] >= wanted:
                raise Reached

        started = time.perf_counter()
        trend = run.fit_trend()
        model = fitting.starting_model(run, settings, trend)
        try:
            train(model, run.training_data(trend, settings), settings, run.settings.seed, report=check)
            yield f"The default never reached RecTools' {wanted:.4f}: its best was {max(curve):.4f}"
        except Reached:
            ours = time.perf_counter() - started - sum(validating)
            epochs = len(curve) / _CHECKS_PER_EPOCH
            yield f"Ours passed RecTools' {wanted:.4f} in {ours:.1f} s ({epochs} epochs, {curve[-1]:.4f})"
            for share in (1, _LEVEL):
                needed = int(np.argmax(np.array(self.peer.ndcg) >= share * wanted)) + 1
                theirs = sum(self.peer.epoch_seconds[:needed])
                yield _beside(f"Against {share:.0%} of it, at RecTools' epoch {needed}", ours, theirs)

    def epochs(self) -> Iterator[str]:
        recipes = {
            "SASRec": replace(self.run.settings.sasrec, steps=RECTOOLS["session_max_len"] + 1),
            "the default": self.run.settings.recommender,
            "the paper's model": resolve_settings({"preset": "paper"}).recommender,
        }
        for name, settings in recipes.items():
            model = NeuralModel.untrained(settings, self.run.rewards, self.run.replay.end_of_training, None)
            trainer = Trainer(model, self.run.training_data(None, settings), settings, 0)
            ours = median(timed(lambda trainer=trainer: trainer.epoch(lambda _: None)) for _ in range(3))
            yield _beside(f"An epoch of {name}", ours, self.peer_epoch)

    def rollouts(self) -> Iterator[str]:
        settings = resolve_settings({"augmentation": {"strategy": "self-improving"}})
        run, model = replace(self.run, settings=settings), self.fit(replace(settings.recommender, epochs=1))
        augmenter, made = rounds.Augmenter(run, model, None), []
        blocks = np.linspace(0, rounds.plan_round(run, 1).blocks - 1, _ROLLOUT_BLOCKS).astype(int)

        def roll_out() -> None:
            made.append(Histories.concatenate(augmenter.counterfactuals(model, 1, blocks)))

        ours = min(timed(roll_out) for _ in range(2))
        afresh = patch("caserec.models.stream.CachedStream", Stream)
        whole = patch.object(Network, "final_states", _as_in_training)
        for rival, patches in (
            ("the plain forward pass", (afresh, whole)),
            ("only the last state", (afresh,)),
        ):
            with ExitStack() as stack:
                for each in patches:
                    stack.enter_context(each)
                theirs = min(timed(roll_out) for _ in range(2))
            same = np.mean(made[0].item[made[0].target] == made[-1].item[made[0].target])
            yield _beside(f"Rollouts ({same:.2%} the same)", ours, theirs, f"{rival} at every step")

    def flow(self) -> Iterator[str]:
        logs = self.run.settings.inputs.log_paths[0]
        flow = measure_flow(["--logs", logs], self.scratch)
        yield f"The flow: {_figures(flow)}: {flow['wall_seconds'] / self.peer_epoch:.1f} RecTools epochs"
        command = [*CASEREC, "recommend", "--logs", logs, "--out", "lists.parquet"]
        ours, theirs = (
            timed(lambda: subprocess.run(command, cwd=self.scratch, check=True)),
            self.peer.recommend_seconds,
        )
        yield _beside("The command `caserec recommend`", ours, theirs)
        sasrec = self.run.recommender(self.fit(replace(self.run.settings.sasrec, epochs=1)))
        everyone, snapshot = Requests(self.run.dataset.histories), self.run.replay.end_of_training
        ours = timed(lambda: sasrec.recommend(everyone, snapshot, 10))
        yield _beside("Our SASRec's call for all users", ours, theirs)

    def demo(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            yield f"The demo flow: {_figures(measure_flow([], Path(folder)))}"

    def serving(self) -> Iterator[str]:
        for name, measure in (
            ("Commands", measure_commands),
            ("Pyfunc", measure_pyfunc),
            ("Server", measure_server),
        ):
            yield f"{name}: {_figures(measure())}"

    def growth(self) -> Iterator[str]:
        yield growth_table()


def _as_in_training(network: Network, windows: Windows, moments: Moments, items: ItemTable) -> Tensor:
    return network.states(windows, items, moments)


def _beside(work: str, ours: float, theirs: float, rival: str = "RecTools") -> str:
    return f"{work}: {ours:.2f} s, {rival} {theirs:.2f} s: {theirs / ours:.2f} × as fast"


def _figures(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in figures.items())


PARTS = ("accuracy", "epochs", "rollouts", "flow", "demo", "serving", "growth")


@click.command()
@click.argument("data", type=Path)
@click.argument("peer_python", type=Path)
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS)
def main(data: Path, peer_python: Path, parts: tuple[str, ...]) -> None:
    tune_memory()  # as every caserec command does
    lines = []
    with tempfile.TemporaryDirectory() as scratch, patch.dict("os.environ") as environment:
        environment.pop("MLFLOW_TRACKING_URI", None)  # so that no real champion is replaced
        speed = Speed(
            experiment_for("kuairand-histories", data.resolve(), Path(scratch), 0), peer_python, Path(scratch)
        )
        for part in parts:
            for line in getattr(speed, part)():
                print(line, flush=True)
                lines.append(line)
    print("", *lines, sep="\n")


if __name__ == "__main__":
    main()
