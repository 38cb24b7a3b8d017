"""Real flows that are killed, or that overlap."""

import signal
import sys

import pytest

from caserec.pipeline.in_process import run_in_process
from tests.flow.harness import (
    CASEREC,
    CPU_STEPS,
    GPU_STEPS,
    assert_whole,
    flow,
    kill_once_in,
    loaded_champion,
    registry,
    runs,
    start,
)
from tests.support import FLOW, tiny_settings, write_small_logs, write_tiny_settings

pytestmark = pytest.mark.slow


def test_a_run_survives_sigkill_in_each_step(workspace):
    run_in_process(tiny_settings(write_small_logs(workspace / "early.parquet", 0.6)))
    logs, kills, run_id = write_small_logs(workspace / "logs.parquet"), workspace / "kills", workspace / "id"
    faults = kill_once_in(kills, GPU_STEPS | CPU_STEPS)
    arguments = ["--config", "settings", write_tiny_settings(workspace), "run", "--logs", logs]

    while any(kills.iterdir()):
        flow(workspace, *arguments, "--run-id-file", run_id, status=-signal.SIGKILL, **faults)
        assert loaded_champion() == "1" or not (kills / "register").exists()
        arguments = ["resume", "--origin-run-id", run_id.read_text()]
    output = flow(workspace, *arguments)

    assert "version 2" in output
    _, (parent, children) = runs()
    assert_whole(parent, children)
    assert len(registry().versions()) == 2
    assert loaded_champion() == ("2" if parent.data.tags["gate"] == "passed" else "1")


def test_a_scheduled_run_and_one_by_hand_share_an_empty_folder(tmp_path, monkeypatch):
    settings, logs = write_tiny_settings(tmp_path), write_small_logs(tmp_path / "logs.parquet")
    settings.write_text(settings.read_text() + f"inputs.logs = '{logs}'\nschedule.cron = '0 3 29 2 *'\n")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")

    with start(
        tmp_path, sys.executable, FLOW, "--config", "settings", settings, "run", "--seed", 1
    ) as by_hand:
        scheduled = _schedule_until("Next retrain", tmp_path)
        output, _ = by_hand.communicate()

    assert by_hand.returncode == 0, output
    assert "The retrain finished" in scheduled, scheduled
    assert "The expiry finished" in scheduled, scheduled
    assert sorted(parent.data.tags["scheduled"] for parent, _ in runs()) == ["False", "True"]
    for parent, children in runs():
        assert_whole(parent, children)
    gates = {version.tags["gate"]: str(version.version) for version in registry().versions()}
    assert gates.keys() == {"passed", "failed"}  # the later one was not compared with the earlier
    assert loaded_champion() == gates["passed"]

    assert "Nothing to do" in _schedule_until("The retrain", tmp_path)
    assert "The retrain was interrupted" in _schedule_until("/ingest/", tmp_path)
    assert len(runs()) == 2


def _schedule_until(words, folder):
    """The scheduler's output. It gets SIGTERM once it has said these words."""
    lines = []
    with start(folder, *CASEREC, "schedule", "--settings", "settings.toml") as scheduler:
        for line in scheduler.stdout:
            lines.append(line)
            if words in line or "Next retrain" in line:
                break
        scheduler.terminate()
        lines += scheduler.stdout  # ends only when no step is left to write to it
    assert scheduler.returncode == 0, "".join(lines)
    return "".join(lines)
