"""Starts flows and commands as a user would, and looks at what they leave in MLflow."""

import os
import subprocess
import sys
from pathlib import Path

from caserec.tracking.pyfunc import load_back
from caserec.tracking.registry import Registry
from caserec.tracking.store import connect
from tests.support import FLOW

CASEREC = [sys.executable, "-m", "caserec"]
GPU_STEPS = {"train_simulator", "pretrain", "augment", "train_recommender", "baseline", "catch_up"}
CPU_STEPS = {
    *("start", "ingest", "prepare", "pair_models", "plan_shards", "plan_baselines"),
    *("gather", "evaluate", "register", "end"),
}
MODELS = {"caserec", "caserec-noaug", "sasrec", "trending", "popularity", "simulator"}
_FOREIGN = ("MLFLOW_", "METAFLOW_", "AWS_", "KUBE")


def clean_environment(**variables):
    """None of the developer's own servers or accounts."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
    return inherited | {"METAFLOW_HOME": os.devnull} | {name: str(value) for name, value in variables.items()}


def start(folder, *command, **variables):
    return subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=clean_environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def execute(folder, *command, status=0, **variables):
    """Returns the output."""
    process = start(folder, *command, **variables)
    output, _ = process.communicate()
    assert process.returncode == status, output
    return output


def flow(folder, *arguments, **options):
    return execute(folder, sys.executable, FLOW, *arguments, **options)


def kill_once_in(folder, steps):
    """The variables that make it so."""
    folder.mkdir()
    for step in steps:
        (folder / step).touch()
    paths = [str(Path(__file__).with_name("faults")), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"KILL_ONCE_IN": folder, "PYTHONPATH": os.pathsep.join(paths)}


def registry():
    return Registry(connect(), "caserec")


def loaded_champion():
    """Its version, once it has answered a request."""
    version = registry().champion()
    load_back("models:/caserec@champion")
    return version


def runs():
    """Each parent run, oldest first, with its children."""
    client = connect()
    found = client.search_runs([client.get_experiment_by_name("caserec").experiment_id])[::-1]
    return [
        (run, [child for child in found if child.data.tags.get("mlflow.parentRunId") == run.info.run_id])
        for run in found
        if "mlflow.parentRunId" not in run.data.tags
    ]


def assert_whole(parent, children):
    models = [child.data.tags["model"] for child in children]
    assert sorted(model for model in models if model != "caserec-aug") == sorted(MODELS)
    assert len(set(models)) == len(models)
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
