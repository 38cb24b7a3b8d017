"""Small logs and settings, for tests that need a whole run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from caserec.config.load import resolve_settings
from caserec.demo import World

ROOT = Path(__file__).parent.parent
FLOW = ROOT / "flows" / "caserec_flow.py"
KUAIRAND = ROOT.parent / "shared" / "data" / "kuairand"

_NETWORK = {"width": 16, "layers": 1, "steps": 12, "epochs": 1, "negatives": 64}
TINY = {
    "recommender": _NETWORK,
    "simulator": _NETWORK,
    "sasrec": _NETWORK,
    "augmentation": {"rounds": 1, "length": 3},
    "evaluation": {"snapshot_minutes": 360, "max_cases": 1000},
}


def tiny_settings(logs, *overrides):
    return resolve_settings(TINY, {"inputs": {"logs": str(logs)}}, *overrides)


def write_tiny_settings(folder):
    lines = [
        f"{table}.{key} = {json.dumps(value)}"
        for table, values in TINY.items()
        for key, value in values.items()
    ]
    (folder / "settings.toml").write_text("\n".join(lines) + "\n")
    return folder / "settings.toml"


def small_world(kind="feed"):
    return World(kind, users=300, items=200, impressions=12_000)


def write_small_logs(file, share=1.0):
    """The first `share` of a small demo log, in time."""
    logs = small_world().logs()
    pq.write_table(logs.slice(0, int(share * len(logs))), file)
    return file


def run_flow(folder, *arguments, **environment):
    """The real flow in a subprocess, with its stores in `folder`."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "METAFLOW_"))
    }
    return subprocess.run(
        [sys.executable, FLOW, *map(str, arguments)],
        cwd=folder,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
