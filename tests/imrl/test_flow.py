import json
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from caserec.cli import main
from caserec.config.load import resolve_settings
from caserec.errors import CaserecError
from caserec.imrl.jobs import begin
from tests.flow.harness import CASEREC, execute, runs
from tests.support import ROOT, write_small_logs, write_tiny_settings

BRIEF = {"seeds": 2, "steps": 320, "random_steps": 160, "checkpoints": 2, "episodes": 4, "horizon": 5}

SERVE_WITHOUT_THE_EXTRA = """
import sys
sys.modules["stable_baselines3"] = sys.modules["gymnasium"] = None
import mlflow, pandas
rows = pandas.DataFrame({"user_id": ["new"], "item_id": ["unheard of"], "clicked": [1]})
print(mlflow.pyfunc.load_model("models:/caserec-imrl/1").predict(rows, params={"k": 3})["rank"].tolist())
"""


def brief_settings(folder):
    file = write_tiny_settings(folder)
    file.write_text(file.read_text() + "".join(f"imrl.{key} = {value}\n" for key, value in BRIEF.items()))
    return file


def attached(run, name):
    import mlflow

    return mlflow.artifacts.load_text(f"{run.info.artifact_uri}/{name}")


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    result = CliRunner().invoke(main, ["imrl"])
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert "pip install -e '.[imrl]'" in result.output


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"imrl": {"env": "Pendulum-v1"}, "inputs": {"logs": "a.csv"}}, "not both"),
        ({"imrl": {"users": "users.csv"}}, "--users needs --logs"),
        ({"preset": "paper"}, "simulator.tokeniser"),
        ({"imrl": {"agent": "random"}}, "imrl.agent = 'random'"),
        ({"imrl": {"steps": 500}}, "steps must be above random_steps"),
    ],
)
def test_a_mistake_is_named_before_any_work(values, message):
    with pytest.raises(CaserecError, match=message):
        begin(resolve_settings(values), "run", None)


@pytest.mark.slow
def test_logs_give_a_registered_policy_that_serves_without_the_extra(workspace):
    logs = write_small_logs(workspace / "logs.parquet")
    users = pd.read_parquet(logs)["user_id"].unique()
    pd.DataFrame({"user_id": users, "age": range(len(users))}).to_csv(workspace / "users.csv", index=False)
    options = ["--settings", brief_settings(workspace), "--logs", logs, "--users", "users.csv"]
    output = execute(workspace, *CASEREC, "imrl", *options)
    assert "300 of 300 users have features" in output
    assert "Registered imrl as caserec-imrl version 1" in output

    ((parent, children),) = runs()
    metrics = {child.data.tags["model"]: child.data.metrics for child in children}
    assert {"imrl", "sac", "constant", "random", "unsteered", "popularity"} <= metrics.keys()
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    own = metrics["imrl"]
    assert own["test_precision_at_10"] == pytest.approx(own["test_recall_at_10"] / 10)
    assert {"simulator_return", "simulator_return_seed_1", "off_policy_snips"} <= own.keys()
    report = attached(parent, "report.html")
    assert report.index("Predicting the next click") < report.index("Return in the simulator")
    assert "[1, 2, 3]" in execute(workspace, sys.executable, "-c", SERVE_WITHOUT_THE_EXTRA)


@pytest.mark.slow
def test_a_users_own_old_environment_in_the_working_folder(workspace):
    (workspace / "shop.py").write_text((ROOT / "tests" / "imrl" / "games.py").read_text())
    execute(workspace, *CASEREC, "imrl", "--settings", brief_settings(workspace), "--env", "shop:OldGame")
    ((parent, _),) = runs()
    agents = json.loads(attached(parent, "results.json"))["agents"]
    assert agents["constant"]["curve"][-1]["value"] > agents["random"]["curve"][-1]["value"]
    assert agents["imrl"]["steps"] == [160, 320]
