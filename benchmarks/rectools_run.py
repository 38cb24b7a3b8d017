"""Trains RecTools' SASRec on a run's split, and scores each of its epochs with caserec's evaluation code."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from caserec.evaluation import metrics
from caserec.histories import Histories
from caserec.pipeline.experiment import Experiment
from caserec.serving.recommender import batches, hide_seen
from caserec.serving.top_k import top_k

PEER = Path(__file__).with_name("rectools_peer.py")
# Its large tensors would otherwise go back to the system at every step, which can double its time.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}


@dataclass(frozen=True)
class PeerRun:
    epoch_seconds: list[float]
    ndcg: list[float]  # on validation, after each epoch
    recommend_seconds: float


def run_rectools(python: Path, run: Experiment, settings: dict[str, Any]) -> PeerRun:
    dataset = run.dataset
    tables = {
        "training": dataset.training,
        "cases": run.validation.requests.histories,
        "everyone": dataset.histories,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, histories in tables.items():
            clicks(histories).to_parquet(folder / f"{name}.parquet")
        (folder / "settings.json").write_text(json.dumps(settings), "utf-8")
        subprocess.run([python, PEER, folder], check=True, env=os.environ | KEEP_MEMORY)
        times = json.loads((folder / "times.json").read_text("utf-8"))
        ndcg = [score(run, np.load(folder / f"epoch-{n + 1}.npz")) for n in range(len(times["epochs"]))]
    return PeerRun(times["epochs"], ndcg, times["recommend"])


def clicks(histories: Histories) -> pd.DataFrame:
    clicked = histories.packed(histories.clicked)
    return pd.DataFrame({"user_id": clicked.rows()[1], "item_id": clicked.item})


def score(run: Experiment, saved: Any) -> float:
    """NDCG@10. RecTools has no list for a case with no earlier click, so popularity stands in for it."""
    cases, items = run.validation, saved["items"]
    vectors = torch.from_numpy(saved["vectors"]).float()
    queries, answered = (
        torch.zeros(len(cases), vectors.shape[1]),
        np.isin(np.arange(len(cases)), saved["cases"]),
    )
    queries[saved["cases"]] = torch.from_numpy(saved["queries"]).float()
    popularity = torch.from_numpy(run.replay.end_of_training.clicks[-1]).float()
    rank = np.empty(len(cases))
    for batch in batches(cases.requests, len(popularity)):
        scores = torch.full((len(batch), len(popularity)), -torch.inf)
        scores[:, items] = queries[batch] @ vectors.T
        scores[~answered[batch]] = popularity
        hide_seen(scores, cases.requests.histories.select(batch), run.hide_seen)
        rank[batch] = metrics.ranks(*top_k(scores.numpy(), 11), cases.items[batch])
    return float(metrics.ndcg(rank, 10).mean())
