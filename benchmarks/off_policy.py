"""How near the off-policy estimates come to the true click rate, over many demo worlds."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pyarrow.parquet as pq
from tabulate import tabulate

from caserec.config import Settings
from caserec.config.inputs import Inputs
from caserec.dataset import TEST
from caserec.demo import World
from caserec.evaluation.off_policy import Exposures
from caserec.models.baselines.counting import Trending
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.intake import build_dataset


def measure(seed: int) -> dict[str, list[float]]:
    """For trending's top ten: each estimate, its interval, the truth and the effective sample size."""
    world = World(users=2000, items=100, impressions=100_000, seed=seed)
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "log.parquet"
        pq.write_table(world.logs(), log)
        dataset = build_dataset(Inputs(str(log)), Settings(), Path(scratch) / "dataset")
        experiment = Experiment(dataset, Settings())
        exposures = Exposures.of(experiment.replay, TEST, 100_000)
        weighted, slates = exposures.weigh(experiment.recommender(Trending(24.0))), exposures.slates
        users, lists = dataset.users.decode(slates.users).tolist(), dataset.items.decode(weighted.lists)
        truth = world.click_probability(users, slates.requests.now, lists).mean()
        rate = exposures.estimate(weighted)
    size = rate["effective_sample_size"]
    return {name: [*rate[name].values(), truth, size] for name in ("snips", "doubly_robust")}


@click.command(help=__doc__)
@click.option("--worlds", default=40, show_default=True)
def main(worlds: int) -> None:
    measured, rows = list(map(measure, range(worlds))), []
    for name in measured[0]:
        value, low, high, truth, size = np.array([world[name] for world in measured]).T
        error, covered = value - truth, np.count_nonzero((low <= truth) & (truth <= high))
        bias = f"{error.mean():+.3f} ±{1.96 * error.std(ddof=1) / worlds**0.5:.3f}"
        rows.append(
            [
                name,
                truth.mean(),
                bias,
                np.sqrt(np.mean(error**2)),
                f"{covered} of {worlds}",
                round(size.mean()),
            ]
        )
    headers = [
        "Estimator",
        "True rate",
        "Mean error",
        "RMS error",
        "Intervals that hold it",
        "Effective sample size",
    ]
    print(tabulate(rows, headers, "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
