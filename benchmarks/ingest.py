"""Times ingest on generated logs. Each measurement is a process of its own.

python benchmarks/ingest.py csv        # 20 million rows, against a bare DuckDB read, sort and write
python benchmarks/ingest.py parquet    # 20 and 200 million rows under the default 4 GB
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import duckdb

from caserec.config.logs import LogSettings
from caserec.logs import ingest

# Rows in no order: 100 a user, 200,000 items, 30 days, one click in ten and one duplicate in a hundred.
_ROWS = """
    SELECT
        'u' || hash(hash(n, 1)) % $users AS user_id,
        'i' || hash(hash(n, 2)) % 200000 AS item_id,
        (hash(hash(n, 3)) % 10 = 0)::INTEGER AS clicked,
        (1700000000000 + hash(hash(n, 4)) % 2592000000)::BIGINT AS timestamp
    FROM (SELECT CASE WHEN i % 100 = 99 THEN i // 2 ELSE i END AS n FROM range($rows) AS numbers(i))
"""


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_gb: float


def generate(file: Path, rows: int) -> None:
    duckdb.execute(f"COPY ({_ROWS}) TO $file", {"file": str(file), "rows": rows, "users": rows // 100})


def bare_duckdb(file: Path) -> None:
    duckdb.read_csv(str(file)).order("user_id, timestamp").write_parquet(str(file.with_name("bare.parquet")))


def caserec(file: Path) -> None:
    ingest([str(file)], file.parent / "out", LogSettings())


def _cost_of(work: Callable[..., None], *arguments: object) -> Cost:
    duckdb.execute("SET enable_progress_bar = false")
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, peak_bytes / 1e9)


def measure(work: Callable[..., None], *arguments: object) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_cost_of, work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["csv", "parquet"])
    parser.add_argument("--rows", type=int, default=20_000_000)
    options = parser.parse_args()
    runs = [(bare_duckdb, options.rows), (caserec, options.rows)]
    if options.kind == "parquet":
        runs = [(caserec, options.rows), (caserec, options.rows * 10)]
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        for work, rows in runs:
            file = Path(scratch) / f"{rows}.{options.kind}"
            if not file.exists():
                measure(generate, file, rows)
            costs.append(cost := measure(work, file))
            print(
                f"{work.__name__}, {rows:,} rows: {cost.wall_seconds:.1f} s wall, "
                f"{cost.cpu_seconds:.1f} s CPU, {cost.peak_gb:.2f} GB peak",
                flush=True,
            )
    first, second = costs
    print(
        f"ratio: {second.wall_seconds / first.wall_seconds:.2f} wall, "
        f"{second.cpu_seconds / first.cpu_seconds:.2f} CPU"
    )


if __name__ == "__main__":
    main()
