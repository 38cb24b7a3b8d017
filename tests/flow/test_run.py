"""The real flow, in a subprocess."""

import signal

import pyarrow.parquet as pq
import pytest

from tests.flow.harness import (
    CASEREC,
    assert_whole,
    execute,
    flow,
    kill_once_in,
    loaded_champion,
    registry,
    runs,
)
from tests.support import small_world, write_tiny_settings


def test_a_run_killed_after_registering_resumes_with_nothing_twice(workspace):
    logs = small_world().logs()
    pq.write_table(logs.slice(0, 5000), workspace / "first part.parquet")
    pq.write_table(logs.slice(5000), workspace / "second.parquet")
    settings = write_tiny_settings(workspace)
    settings.write_text(settings.read_text() + "logs.since = 2001-01-01\n")  # a date, which JSON has not
    arguments = ["--config", "settings", settings, "run", "--seed", 3]
    arguments += ["--logs", "first part.parquet", "--logs", "second.parquet"]

    flow(workspace, *arguments, status=-signal.SIGKILL, **kill_once_in(workspace / "kills", ["register"]))
    output = execute(workspace, *CASEREC, "resume")

    assert "version 1" in output
    [(parent, children)] = runs()
    assert_whole(parent, children)
    assert parent.data.metrics["impressions"] == len(logs)
    assert (parent.data.params["seed"], parent.data.params["recommender.width"]) == ("3", "16")
    assert len(registry().versions()) == 1
    assert loaded_champion() == "1"
    [card] = (workspace / ".metaflow" / "mf.cards").rglob("*.html")
    assert "popularity" in card.read_text()


@pytest.mark.parametrize(
    ("settings", "options", "complaint"),
    [
        ("seed = ", [], "not valid TOML"),
        ("recommender.widht = 8", [], "there is no setting recommender.widht"),
        ("schedule.cron = '0 25 * * *'", [], "'0 25 * * *': bad hour"),
        ("inputs = 3", ["--seed", "1"], "inputs = 3"),
        ("", ["--strategy", "best"], "augmentation.strategy = 'best'"),
        ("", ["--items", "items.csv"], "need --logs"),
        ("compute = {backend = 'batch', image = 'ours:1'}", [], "Set MLFLOW_TRACKING_URI to a server"),
    ],
)
def test_a_mistake_gets_one_line_before_any_step(tmp_path, settings, options, complaint):
    (tmp_path / "settings.toml").write_text(settings)

    output = execute(tmp_path, *CASEREC, "flow", "--settings", "settings.toml", "run", *options, status=1)

    assert output.splitlines()[-1].removeprefix("\x1b[K").startswith("Error: ")
    assert complaint in output.splitlines()[-1]
    assert "Traceback" not in output
    assert "Workflow starting" not in output


def test_a_missing_file_gets_one_line(workspace):
    output = execute(workspace, *CASEREC, "run", "--logs", "absent/*.csv", status=1)

    assert output.count("Error: No file matches absent/*.csv.") == 1
    assert "Traceback" not in output
