"""Test NDCG@10 of the default model and its rivals, over seeds, with paired intervals.

    python benchmarks/accuracy.py DATA OUT [--log NAME]... [--seed N]...

DATA holds the files named in logs.py. Each finished (log, seed) is kept in OUT and not run again.
"""

import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import click
import numpy as np
import torch
from logs import FILES, WORLDS, experiment_for
from tabulate import tabulate

from caserec.dataset import TEST
from caserec.demo import World
from caserec.evaluation import metrics
from caserec.evaluation.intervals import Bootstrap
from caserec.evaluation.random_exposure import RandomGroups
from caserec.evaluation.ranking import rank_cases
from caserec.evaluation.scorecard import Scorecard, Truth
from caserec.histories import Requests
from caserec.models.base import Model, ModelState
from caserec.pipeline import fitting, rounds
from caserec.pipeline.comparison import compare
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.fitting import Fitted
from caserec.pipeline.rounds import AUGMENTED, CONTROL
from caserec.trends import HALF_LIFE_HOURS, Snapshot

MIXED = "mixed"
_REWARD_CASES = 3000


@dataclass(frozen=True)
class SASRecPlusTrending(Model):
    """SASRec's logits plus log trending clicks, less a share of the all-time clicks that SASRec has."""

    sasrec: Model
    half_life_hours: float
    weight: float
    replaced_popularity: float

    def score(self, requests: Requests, snapshot: Snapshot) -> torch.Tensor:
        logits = self.sasrec.score(requests, snapshot)
        for_new_items = logits.masked_fill(logits.isinf(), torch.inf).amin(1, keepdim=True)
        recent = np.log(snapshot.clicks[HALF_LIFE_HOURS.index(self.half_life_hours)] + 0.3)
        trend = self.weight * (recent - self.replaced_popularity * np.log(snapshot.clicks[-1] + 1))
        return torch.maximum(logits, for_new_items) + torch.from_numpy(trend).float()

    def state(self) -> ModelState:
        raise NotImplementedError("a benchmark's rival is never stored")

    @classmethod
    def restore(cls, state: ModelState) -> Self:
        raise NotImplementedError("a benchmark's rival is never stored")


def measure(log: str, run: Experiment) -> dict[str, np.ndarray]:
    """Each model's figure for every test case, so that seeds and models can be paired."""
    trend = run.fit_trend()
    simulator, pretrained = fitting.fit_simulator(run, trend), fitting.pretrain(run, trend)
    augmenter = rounds.Augmenter(run, simulator.network, trend)
    pair = rounds.train_rounds(augmenter, pretrained, augmenter.counterfactuals(pretrained.network, 1))
    names = ["sasrec", "popularity", *(["trending"] if run.dataset.split_by_time else [])]
    baselines = [fitting.fit_baseline(run, name) for name in names]
    comparison = compare(run, [*pair, *baselines], simulator)
    ranks = {AUGMENTED: comparison.test_ranks["caserec"]} | comparison.test_ranks
    if log == "kuairand-raw":
        grid = product((4.0, 24.0), (0.3, 0.6, 1.0), (0.0, 0.7))
        blends = [SASRecPlusTrending(baselines[0].recommender.model, *values) for values in grid]
        best = max(blends, key=lambda blend: run.validate(blend)["score"])
        ranks["sasrec+trending"] = rank_cases(run.recommender(best), run.test).rank
    figures = {f"ndcg/{name}": metrics.ndcg(rank, 10) for name, rank in ranks.items()} | {
        "users": run.test.users
    }
    figures |= exposure_figures(run, *pair, World(log).click_probability if log in WORLDS else None)
    entries = {AUGMENTED: comparison.results["models"]["caserec"]} | comparison.results["models"]
    for name in (AUGMENTED, CONTROL):
        figures[f"coverage/{name}"] = np.array(entries[name]["test"]["coverage_at_10"]["value"])
    for name, prediction in comparison.results["click_prediction"].items():
        for metric in ("auc", "calibration_error"):
            figures[f"click_{metric}/{name}"] = np.array(prediction["test"]["figures"][metric]["value"])
    return figures


def exposure_figures(
    run: Experiment, control: Fitted, augmented: Fitted, truth: Truth | None
) -> dict[str, np.ndarray]:
    """Also for the control with the augmented model's ε, which shows what the rollouts themselves add."""
    mixed = control.copy(MIXED)
    mixed.network.reranker.counterfactual_share = augmented.network.reranker.counterfactual_share
    figures = {"share": augmented.network.reranker.counterfactual_share.numpy()}
    groups = RandomGroups.of(run.held_out(TEST, random=True, clicks_only=False))
    scorecard = Scorecard(run.test.sample(_REWARD_CASES))
    for model in (control, augmented, mixed):
        if len(groups):
            figures |= {
                f"auc/{model.name}": groups.judge(model.recommender)["auc"],
                "auc/users": groups.first.users,
            }
        if truth:
            rewards = scorecard.true_rewards(rank_cases(model.recommender, scorecard.cases), truth)
            figures |= {f"reward/{model.name}": rewards, "reward/users": scorecard.cases.users}
    return figures


def gain(mean: dict[str, np.ndarray], metric: str, over: str) -> str:
    if f"{metric}/users" not in mean:
        return ""
    lead = Bootstrap(mean[f"{metric}/users"]).mean(mean[f"{metric}/{AUGMENTED}"] - mean[f"{metric}/{over}"])
    return "{value:+.3f} [{low:+.3f}, {high:+.3f}]".format(**lead)


def ratio(bootstrap: Bootstrap, ours: np.ndarray, theirs: np.ndarray) -> str:
    if not theirs.any():
        return ""
    with np.errstate(divide="ignore"):
        estimate = bootstrap.statistic(lambda weight: (weight @ ours) / (weight @ theirs))
    return "{value:.3f} [{low:.3f}, {high:.3f}]".format(**estimate)


def report(out: Path) -> None:
    accuracy, augmentation, rollouts, clicks = [], [], [], []
    for log in (*FILES, *WORLDS):
        if not (seeds := [np.load(file) for file in sorted(out.glob(f"{log}-*.npz"))]):
            continue
        mean = {key: np.mean([seed[key] for seed in seeds], axis=0) for key in seeds[0]}
        bootstrap = Bootstrap(mean["users"])
        for name in ("caserec", "sasrec", "trending", "sasrec+trending", "popularity"):
            if (ndcg := mean.get(f"ndcg/{name}")) is not None:
                estimate = "{value:.4f} [{low:.4f}, {high:.4f}]".format(**bootstrap.mean(ndcg))
                lead = "" if name == "caserec" else ratio(bootstrap, mean["ndcg/caserec"], ndcg)
                accuracy.append([f"{log} ({len(seeds)} seeds)" * (name == "caserec"), name, estimate, lead])
        logged = ratio(bootstrap, mean[f"ndcg/{AUGMENTED}"], mean[f"ndcg/{CONTROL}"])
        coverage = " → ".join(f"{mean[f'coverage/{name}']:.3f}" for name in (CONTROL, AUGMENTED))
        gains = [gain(mean, metric, CONTROL) for metric in ("auc", "reward")]
        augmentation.append([log, f"{mean['share']:.2f}", logged, *gains, coverage])
        if any(gains):
            rollouts.append([log, *(gain(mean, metric, MIXED) for metric in ("auc", "reward"))])
        predictors = product(("simulator", "counting", "served"), ("auc", "calibration_error"))
        clicks.append([log, *(f"{mean[f'click_{metric}/{name}']:.3f}" for name, metric in predictors)])
    for rows, headers in (
        (accuracy, ["Log", "Model", "NDCG@10", "caserec ÷ model"]),
        (augmentation, ["Log", "ε", "NDCG@10 ÷ control", "Random AUC", "True reward", "Coverage@10"]),
        (rollouts, ["Log", "Random AUC", "True reward"]),
        (clicks, ["Log", "Simulator AUC", "error", "Counting AUC", "error", "Served AUC", "error"]),
    ):
        print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n")


@click.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--log", "logs", multiple=True, default=(*FILES, *WORLDS))
@click.option("--seed", "seeds", multiple=True, default=(0, 1, 2))
def main(data: Path, out: Path, logs: tuple[str, ...], seeds: tuple[int, ...]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for seed, log in product(seeds, logs):
        if not (file := out / f"{log}-{seed}.npz").exists():
            with tempfile.TemporaryDirectory() as scratch:
                np.savez(file, **measure(log, experiment_for(log, data, Path(scratch), seed)))
    report(out)


if __name__ == "__main__":
    main()
