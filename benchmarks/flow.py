"""Wall time, CPU time and peak memory of the whole flow, and how soon the commands answer. Linux only.

python benchmarks/flow.py [the options of `run`]    # in the working folder
"""

import contextlib
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from caserec.cli import main as commands
from caserec.cli.run import flow_command

CASEREC = [sys.executable, "-m", "caserec"]
_SECONDS_BETWEEN_SAMPLES = 1  # of memory, each of which takes CPU from the flow
_REPEATS = 5


def measure_flow(options: Sequence[str] = (), folder: Path | None = None) -> dict[str, float]:
    """The flow registers its model where any run in that folder would: see `MLFLOW_TRACKING_URI`."""
    started, cpu_before, peak = time.monotonic(), _children_cpu_seconds(), 0
    flow = psutil.Popen(flow_command(None, ["run", *options]), cwd=folder)
    while flow.poll() is None:
        peak = max(peak, _memory(flow))
        with contextlib.suppress(psutil.TimeoutExpired):
            flow.wait(_SECONDS_BETWEEN_SAMPLES)
    if flow.returncode:
        raise subprocess.CalledProcessError(flow.returncode, flow.args)
    return {
        "wall_seconds": time.monotonic() - started,
        "cpu_seconds": _children_cpu_seconds() - cpu_before,
        "peak_gb": peak / 1e9,
    }


def measure_commands() -> dict[str, float]:
    """Median wall times: of the help, of the slowest command's, and of refusing a misspelt setting."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "wrong.toml").write_text("recommender.widht = 8")
        refusal = _median_seconds(["run", "--settings", "wrong.toml"], "there is no setting", folder)
    return {
        "help_seconds": _median_seconds(["--help"], "Usage:"),
        "slowest_help_seconds": max(
            _median_seconds([name, "--help"], "Usage:") for name in commands.commands
        ),
        "refusal_seconds": refusal,
    }


def _median_seconds(arguments: list[str], expected: str, folder: str | None = None) -> float:
    seconds = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        done = subprocess.run([*CASEREC, *arguments], cwd=folder, capture_output=True, text=True)
        seconds.append(time.perf_counter() - started)
        if expected not in done.stdout + done.stderr:
            raise RuntimeError(f"caserec {' '.join(arguments)} printed: {done.stdout}{done.stderr}")
    return statistics.median(seconds)


def _memory(flow: psutil.Process) -> int:
    """Of all its processes together, with shared pages counted once."""
    total = 0
    for process in (flow, *flow.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    for name, figure in (measure_commands() | measure_flow(sys.argv[1:])).items():
        print(f"{name}: {figure:.2f}")
