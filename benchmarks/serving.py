"""Times serving with a default-sized model of 100,000 items. Its weights are random, which costs the same.

python benchmarks/serving.py pyfunc    # one history, against a bare matrix-vector product and top-k
python benchmarks/serving.py serve     # 200 requests a second to `caserec serve`, on loopback
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from caserec.config import Settings
from caserec.histories import Vocabulary
from caserec.models.neural import NeuralModel
from caserec.models.prior import HEADS, TrendPrior
from caserec.serving.recommender import Recommender
from caserec.serving.stored import StoredModel
from caserec.storage import pack_recommender
from caserec.tracking.pyfunc import log_pyfunc
from caserec.tracking.registry import Registry
from caserec.tracking.runs import Run
from caserec.trends import Snapshot

SETTINGS = Settings()
NOW = pd.Timestamp("2025-01-01")
K = 10
CONNECTIONS = 16
WARM_UP = 50  # calls that are not counted


def register_champion(items: int) -> None:
    empty = Snapshot.empty(Vocabulary([f"i{number}" for number in range(items)]))
    shown = np.random.default_rng(0).poisson(20, empty.impressions.shape) + 1.0
    now = NOW.value // 1000
    snapshot = replace(
        empty, time=now, impressions=shown, clicks=shown // 10, first_seen=np.zeros(items, int)
    )
    model = NeuralModel.untrained(SETTINGS.recommender, [0, 1], snapshot, TrendPrior())
    model.trained_heads = [True] * HEADS
    card = {"feedback": ["skip", "click"], "trained_until": now}
    weights = pack_recommender(Recommender(model, "shown"))
    stored = StoredModel.write(Path("stored"), card, weights, snapshot, np.zeros(1))
    run = Run.parent("caserec", "benchmark")
    registry = Registry(run.client, "caserec")
    registry.promote(registry.add(log_pyfunc(stored, run.id, "caserec"), run.id, {}), None)


def history(items: int, length: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "item_id": [f"i{number}" for number in rng.integers(items, size=length)],
            "clicked": (rng.random(length) < 0.2).astype(np.int64),
            "timestamp": pd.date_range(end=NOW, periods=length, freq="min"),
        }
    )


def median_milliseconds(work: Callable[[int], object], calls: int) -> float:
    seconds = []
    for call in range(WARM_UP + calls):
        started = time.perf_counter()
        work(call)
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds[WARM_UP:])) * 1000


def time_pyfunc(options: argparse.Namespace) -> None:
    import mlflow  # after caserec.tracking, which turns its telemetry off

    model = mlflow.pyfunc.load_model("models:/caserec@champion")
    frames = [history(options.items, options.history, seed).assign(user_id="u") for seed in range(20)]
    table, query = (
        torch.randn(options.items, SETTINGS.recommender.width),
        torch.randn(SETTINGS.recommender.width),
    )
    bare = median_milliseconds(lambda _: (table @ query).topk(K), options.calls)
    ours = median_milliseconds(
        lambda call: model.predict(frames[call % len(frames)], {"k": K}), options.calls
    )
    print(f"median: pyfunc {ours:.2f} ms, bare product and top-k {bare:.2f} ms, ratio {ours / bare:.1f}")


def time_server(options: argparse.Namespace) -> None:
    histories = (history(options.items, options.history, seed) for seed in range(20))
    rows = (json.loads(frame.to_json(orient="records", date_format="iso")) for frame in histories)
    bodies = [json.dumps({"history": shown, "k": K}).encode() for shown in rows]
    command = [sys.executable, "-m", "caserec", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"Serving on http://127\.0\.0\.1:(\d+)", line) for line in server.stderr or ())
            port = int(next(filter(None, found))[1])
            send_at_rate(port, bodies, options.rate / 4, WARM_UP)
            seconds = send_at_rate(port, bodies, options.rate, round(options.rate * options.seconds))
        finally:
            server.terminate()
    p50, p99, worst = np.percentile(seconds, [50, 99, 100]) * 1000
    print(
        f"{len(seconds):,} requests at {options.rate:g}/s: p50 {p50:.1f}, p99 {p99:.1f}, worst {worst:.1f} ms"
    )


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
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--history", type=int, default=100, help="impressions in each request")
    parser.add_argument("--calls", type=int, default=500, help="to the pyfunc")
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # never replace a real champion
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        register_champion(options.items)
        print(f"{options.items:,} items, {options.history} impressions, {torch.get_num_threads()} threads")
        for what in options.what:
            {"pyfunc": time_pyfunc, "serve": time_server}[what](options)


if __name__ == "__main__":
    main()
