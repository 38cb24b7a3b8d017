"""Five baselines against RecBole's, on the same training clicks, test cases, seen-item filter and metric.

    python benchmarks/recbole_peer.py DATA OUT PEER_PYTHON [--model NAME]... [--items N] [--clicks N]

PEER_PYTHON is the interpreter of an environment with recbole 1.2.1. It makes a pass for every training click,
so the log is cut down to its most clicked items and half of its training users, and both sides read short
histories. RecBole's scores are kept in OUT and not worked out again.
"""

import subprocess
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
from logs import FILES
from tabulate import tabulate

from caserec.config.load import resolve_settings
from caserec.dataset import TEST, TRAIN
from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.intervals import Bootstrap
from caserec.evaluation.ranking import rank_cases
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.fitting import fit_baseline
from caserec.pipeline.intake import build_dataset
from caserec.serving.recommender import hide_seen
from caserec.serving.top_k import top_k

MODELS = ("GRU4Rec", "SASRec", "BERT4Rec", "CORE", "FEARec")


def small_experiment(data: Path, folder: Path, items: int, clicks: int) -> Experiment:
    log = pd.read_parquet(data / FILES["kuairand-histories"])
    most_clicked = log.groupby("item_id")["clicked"].sum().nlargest(items).index
    log[log["item_id"].isin(most_clicked)].to_parquet(folder / "logs.parquet", index=False)
    tables = {name.lower(): {"steps": clicks + 1} for name in MODELS}
    tables["sasrec"] |= {"optimiser": "adamw", "epochs": 12, "dropout": 0.2}  # as the others have
    settings = resolve_settings(tables, {"inputs": {"logs": str(folder / "logs.parquet")}})
    dataset = build_dataset(settings.inputs, settings, folder / "dataset")
    left_out = (dataset.split == TRAIN) & (dataset.owners(np.arange(len(dataset.split))) % 2 == 1)
    return Experiment(replace(dataset, split=np.where(left_out, TEST + 1, dataset.split)), settings)


def after_a_click(cases: Cases) -> Cases:
    """RecBole cannot read an empty history."""
    histories = cases.requests.histories
    return cases.select(histories.packed(histories.clicked).lengths > 0)


def write_cases(cases: Cases, file: Path, clicks: int) -> None:
    """In RecBole's format, with a user for each case."""
    histories = cases.requests.histories
    histories = histories.packed(histories.clicked).last(clicks)
    lists = [
        " ".join(map(str, histories.item[a:b])) for a, b in zip(histories.start, histories.end, strict=True)
    ]
    table = pd.DataFrame({"item_id_list:token_seq": lists, "item_id:token": cases.items})
    table.to_csv(file, sep="\t", index_label="user_id:token")


def peer_ranks(peer: np.lib.npyio.NpzFile, experiment: Experiment, cases: Cases) -> np.ndarray:
    scores = torch.full((len(cases), len(experiment.dataset.items)), -torch.inf)
    scores.numpy()[peer["cases"][:, None], peer["items"]] = peer["scores"]
    hide_seen(scores, cases.requests.histories, experiment.hide_seen)
    return metrics.ranks(*top_k(scores.numpy(), max(metrics.CUTOFFS) + 1), cases.items)


@click.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.argument("peer_python", type=Path)
@click.option("--model", "models", multiple=True, type=click.Choice(MODELS), default=MODELS)
@click.option("--items", default=200)
@click.option("--clicks", default=10)
def main(data: Path, out: Path, peer_python: Path, models: tuple[str, ...], items: int, clicks: int) -> None:
    folder = out / f"{items}-items-{clicks}-clicks"
    (folder / "clicks").mkdir(parents=True, exist_ok=True)
    experiment = small_experiment(data, folder, items, clicks)
    training, test = experiment.dataset.training, after_a_click(experiment.test)
    train = after_a_click(replace(test, rows=np.flatnonzero(training.target & training.clicked)))
    for part, cases in (
        ("train", train),
        ("validation", after_a_click(experiment.validation)),
        ("test", test),
    ):
        write_cases(cases, folder / "clicks" / f"clicks.{part}.inter", clicks)
    popularity = metrics.ndcg(rank_cases(fit_baseline(experiment, "popularity").recommender, test).rank, 10)
    print(f"{len(train):,} training clicks, {len(test):,} test cases; popularity {popularity.mean():.4f}")
    rows = []
    for name in models:
        if not (folder / f"{name}.npz").exists():
            script = Path(__file__).with_name("recbole_run.py")
            subprocess.run([peer_python, script, folder, name, str(clicks)], check=True)
        peer, started = np.load(folder / f"{name}.npz"), time.process_time()
        fitted = fit_baseline(experiment, name.lower())
        seconds = time.process_time() - started
        ours = metrics.ndcg(rank_cases(fitted.recommender, test).rank, 10)
        theirs = metrics.ndcg(peer_ranks(peer, experiment, test), 10)
        lead = Bootstrap(test.users).mean((ours - theirs) / theirs.mean())
        rows.append(
            [
                name,
                f"{ours.mean():.4f}",
                f"{theirs.mean():.4f}",
                "{value:+.1%} [{low:+.1%}, {high:+.1%}]".format(**lead),
                f"{len(fitted.curve)} / {len(peer['curve'])}",
                f"{seconds:.0f} / {peer['seconds']:.0f}",
            ]
        )
    headers = ["Model", "Ours", "RecBole", "Our lead", "Epochs", "CPU seconds"]
    print(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
