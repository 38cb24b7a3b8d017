"""Times serving with a default-sized model of 100,000 items. Its weights are random, which costs the same.

python benchmarks/serving.py pyfunc    # one history, against a bare matrix-vector product and top-k
python benchmarks/serving.py serve     # 200 requests a second to `caserec serve`, on loopback
"""

import argparse
import contextlib
import gc
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import torch

from caserec.config import Settings
from caserec.histories import Histories, Requests, Vocabulary
from caserec.models.neural import NeuralModel
from caserec.models.prior import HEADS, TrendPrior
from caserec.models.reranker import Reranker
from caserec.serving.recommender import Recommender
from caserec.serving.stored import StoredModel
from caserec.storage import pack_recommender
from caserec.tracking.pyfunc import log_pyfunc
from caserec.tracking.registry import Registry
from caserec.tracking.runs import Run
from caserec.trends import Snapshot

SETTINGS = Settings()
NOW = pd.Timestamp("2025-01-01")
ITEMS, LENGTH, K = 100_000, 100, 10
HISTORIES = 20
CONNECTIONS = 16
WARM_UP = 50  # calls that are not counted


@contextlib.contextmanager
def scratch_champion(items: int) -> Iterator[None]:
    """In a store of its own, so that it never replaces a real one."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), mock.patch.dict(os.environ):
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        register_champion(items)
        yield


def register_champion(items: int) -> None:
    empty = Snapshot.empty(Vocabulary([f"i{number}" for number in range(items)]))
    shown = np.random.default_rng(0).poisson(20, empty.impressions.shape) + 1.0
    now = NOW.value // 1000
    snapshot = replace(
        empty, time=now, impressions=shown, clicks=shown // 10, first_seen=np.zeros(items, int)
    )
    card = {"feedback": ["skip", "click"], "trained_until": now}
    weights = pack_recommender(Recommender(whole_model(snapshot), "shown"))
    stored = StoredModel.write(Path("stored"), card, weights, snapshot, np.zeros(1))
    run = Run.parent("caserec", "benchmark")
    registry = Registry(run.client, "caserec")
    registry.promote(registry.add(log_pyfunc(stored, run.id, "caserec"), run.id, {}), None)


def whole_model(snapshot: Snapshot) -> NeuralModel:
    """With every part that a run fits to a log with no item features: heads, neighbours and the reranker."""
    torch.manual_seed(0)
    model = NeuralModel.untrained(SETTINGS.recommender, [0, 1], snapshot, TrendPrior()).eval()
    model.trained_heads = [True] * HEADS
    items = len(snapshot.items)
    clicked = np.arange(5 * items) % 5 == 0
    log = Histories.from_lengths(
        np.array([LENGTH] * (len(clicked) // LENGTH)),
        item=np.random.default_rng(0).integers(items, size=len(clicked)),
        clicked=clicked,
        feedback=clicked.astype(np.uint8),
        opens_slate=np.ones_like(clicked),
    )
    model.count_neighbours(log, snapshot.items)
    reading = model.read(Requests(log.select(slice(1))), snapshot)
    reranker = Reranker(reading.features(np.zeros((1, 1), np.int64), torch.zeros(1, 1)).shape[2])
    reranker.counterfactual_share.fill_(0.1)
    model.set_reranker(reranker)
    return model


def history(items: int, length: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "item_id": [f"i{number}" for number in rng.integers(items, size=length)],
            "clicked": (rng.random(length) < 0.2).astype(np.int64),
            "timestamp": pd.date_range(end=NOW, periods=length, freq="min"),
        }
    )


def milliseconds(work: Callable[[int], object], calls: range) -> list[float]:
    times = []
    for call in calls:
        started = time.perf_counter()
        work(call)
        times.append((time.perf_counter() - started) * 1000)
    return times


def measure_pyfunc(items: int = ITEMS, length: int = LENGTH, calls: int = 500) -> dict[str, float]:
    """Medians. The two take turns of many calls, so each has warm caches and both meet the same machine."""
    import mlflow  # after caserec.tracking, which turns its telemetry off

    with scratch_champion(items):
        model = mlflow.pyfunc.load_model("models:/caserec@champion")
    frames = [history(items, length, seed).assign(user_id="u") for seed in range(HISTORIES)]
    table, query = torch.randn(items, SETTINGS.recommender.width), torch.randn(SETTINGS.recommender.width)
    bare, ours = [], []
    for first in range(0, WARM_UP + calls, WARM_UP):
        turn = range(first, first + WARM_UP)
        bare += milliseconds(lambda _: (table @ query).topk(K), turn)
        ours += milliseconds(lambda call: model.predict(frames[call % HISTORIES], {"k": K}), turn)
    bare_ms, pyfunc_ms = (float(np.median(times[WARM_UP:])) for times in (bare, ours))
    return {"pyfunc_ms": pyfunc_ms, "bare_ms": bare_ms, "ratio": pyfunc_ms / bare_ms}


def measure_server(
    items: int = ITEMS, length: int = LENGTH, rate: float = 200, seconds: float = 30
) -> dict[str, float]:
    """Requests are evenly spaced and all count, the server's first too. Its looks at the registry go on."""
    histories = (history(items, length, seed) for seed in range(HISTORIES))
    rows = (json.loads(frame.to_json(orient="records", date_format="iso")) for frame in histories)
    bodies = [json.dumps({"history": shown, "k": K}).encode() for shown in rows]
    command = [sys.executable, "-m", "caserec", "serve", "--port", "0"]
    with scratch_champion(items), subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"Serving on http://127\.0\.0\.1:(\d+)", line) for line in server.stderr or ())
            port, process = int(next(filter(None, found))[1]), psutil.Process(server.pid)
            cpu_before = sum(process.cpu_times()[:2])
            gc.disable()  # or the sender's pauses would count against the server
            latencies = send_at_rate(port, bodies, rate, round(rate * seconds))
            cpu = sum(process.cpu_times()[:2]) - cpu_before
        finally:
            gc.enable()
            server.terminate()
    p50, p99, worst = (np.percentile(latencies, [50, 99, 100]) * 1000).tolist()
    return {"p50_ms": p50, "p99_ms": p99, "worst_ms": worst, "cpu_ms_each": cpu / len(latencies) * 1000}


def send_at_rate(port: int, bodies: list[bytes], rate: float, count: int) -> list[float]:
    """Latency runs from when a request was due, so a stalled server cannot hide by holding up the sender."""
    start = time.perf_counter() + 0.1

    def call(first: int) -> list[float]:
        seconds = []
        with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            for number in range(first, count, CONNECTIONS):
                due = start + number / rate
                time.sleep(max(due - time.perf_counter(), 0))
                body = bodies[number % len(bodies)]
                connection.request("POST", "/recommend", body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                answer = response.read()
                seconds.append(time.perf_counter() - due)
                if response.status != 200:
                    raise RuntimeError(f"The server answered {response.status}: {answer!r}")
        return seconds

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return [latency for caller in pool.map(call, range(CONNECTIONS)) for latency in caller]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", nargs="+", choices=["pyfunc", "serve"])
    parser.add_argument("--items", type=int, default=ITEMS)
    parser.add_argument("--history", type=int, default=LENGTH, help="impressions in each request")
    parser.add_argument("--calls", type=int, default=500, help="to the pyfunc")
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    print(f"{options.items:,} items, {options.history} impressions, {torch.get_num_threads()} threads")
    figures = {}
    if "pyfunc" in options.what:
        figures |= measure_pyfunc(options.items, options.history, options.calls)
    if "serve" in options.what:
        figures |= measure_server(options.items, options.history, options.rate, options.seconds)
    for name, figure in figures.items():
        print(f"{name}: {figure:.2f}")


if __name__ == "__main__":
    main()
