"""Ten daily retrains from the champion's weights, beside retrains from scratch on the same days.

    python benchmarks/retraining.py LOGS [--full-on DAY]...

Each model is registered in a scratch store, loaded back and scored on the next day's clicks, which
neither has seen. Cost is CPU time for all of a run's steps in one process.
"""

import os
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import click
import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from tabulate import tabulate

from caserec.config.load import resolve_settings
from caserec.dataset import Dataset
from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.intervals import Bootstrap
from caserec.evaluation.ranking import rank_cases
from caserec.logs import ingest
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.in_process import run_in_process
from caserec.tracking.pyfunc import load_back
from caserec.units import DAY

DAYS = 10


def retrain(rows_file: Path, until: int, name: str, scheduled: bool) -> tuple[float, str, str]:
    rows = pq.read_table(rows_file)
    pq.write_table(rows.filter(pc.less(rows["timestamp"].cast("int64"), until)), "so_far.parquet")
    settings = resolve_settings({"inputs": {"logs": "so_far.parquet"}, "registry": {"model": name}})
    started = time.process_time()
    results = run_in_process(settings, scheduled)
    assert results is not None
    kind = "from scratch" if "sasrec" in results["models"] else "warm"
    outcome = f"{kind}, {results['challenger']['model']}" + ", not promoted" * (
        not results["registration"]["promoted"]
    )
    return time.process_time() - started, f"models:/{name}/{results['registration']['champion']}", outcome


def next_day_ndcg(whole: Experiment, uri: str, since: int) -> tuple[np.ndarray, np.ndarray]:
    histories = whole.dataset.histories
    marked = (
        histories.clicked & ~whole.dataset.random & (histories.time >= since) & (histories.time < since + DAY)
    )
    cases = Cases.of(whole.replay, marked, whole.settings.evaluation.max_cases)
    return metrics.ndcg(
        rank_cases(whole.recommender(load_back(uri).recommender.model), cases).rank, 10
    ), cases.users


@click.command()
@click.argument("logs", type=click.Path(exists=True, resolve_path=True))
@click.option("--full-on", multiple=True, type=click.IntRange(1, DAYS), default=(5, 10))
def main(logs: str, full_on: tuple[int, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["MLFLOW_TRACKING_URI"] = "sqlite:///mlflow.db"
        settings, rows_file = resolve_settings(), Path("rows.parquet")
        first = (
            ingest([logs], Path("all"), settings.logs, rows_file=rows_file)["last_time"] - (DAYS + 1) * DAY
        )
        dataset = Dataset.load(Path("all"))
        dataset.profile["split"]["validation_from"] = first  # so that snapshots are replayed from there on
        whole, table = Experiment(dataset, settings), []
        retrain(rows_file, first, "daily", scheduled=False)
        for day in range(1, DAYS + 1):
            until = first + day * DAY
            cost, uri, outcome = retrain(rows_file, until, "daily", scheduled=True)
            warm, users = next_day_ndcg(whole, uri, until)
            table.append([day, outcome, f"{cost:.1f}", f"{warm.mean():.4f}"])
            if day in full_on:
                full_cost, uri, _ = retrain(rows_file, until, f"full-{day}", scheduled=False)
                full, _ = next_day_ndcg(whole, uri, until)
                gap = Bootstrap(users).mean((warm - full) / full.mean())
                table[-1] += [
                    f"{cost / full_cost:.2f}",
                    f"{full.mean():.4f}",
                    "{value:+.1%} [{low:+.1%}, {high:+.1%}]".format(**gap),
                ]
    headers = ["Day", "Run", "CPU s", "NDCG@10", "Cost ÷ full", "Full NDCG@10", "Against full"]
    print(tabulate(table, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
