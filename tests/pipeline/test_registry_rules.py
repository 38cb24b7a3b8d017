"""Whole runs, one after another, against a real MLflow store."""

import shutil
from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from caserec.errors import CaserecError
from caserec.pipeline import job
from caserec.pipeline.catch_up import warm_start
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.in_process import run_in_process
from caserec.pipeline.intake import build_dataset
from caserec.pipeline.summary import summarise
from caserec.serving.stored import StoredModel
from caserec.tracking.registry import Registry
from caserec.tracking.store import connect
from tests.support import small_world, tiny_settings, write_small_logs

FAST = {"augmentation": {"strategy": "none"}}


@pytest.fixture(scope="module")
def first_day(empty_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_day")
    shutil.copy(empty_store, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        return folder, run_in_process(tiny_settings(write_small_logs(folder / "logs.parquet", 0.8)))


@pytest.fixture
def logs(first_day, workspace, monkeypatch):
    """The first day's logs, in a workspace where their model is champion."""
    store = shutil.copy(first_day[0] / "mlflow.db", workspace / "copy.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}")
    return shutil.copy(first_day[0] / "logs.parquet", workspace / "logs.parquet")


def registry():
    return Registry(connect(), "caserec")


def outcome(logs, *overrides, scheduled=False):
    return run_in_process(tiny_settings(logs, FAST, *overrides), scheduled)["registration"]


def test_a_first_run_records_every_model_and_leaves_a_champion(first_day, logs):
    client, results = connect(), first_day[1]
    runs = client.search_runs([client.get_experiment_by_name("caserec").experiment_id])
    children = {run.data.tags["model"]: run for run in runs if "model" in run.data.tags}
    (parent,) = (run for run in runs if "model" not in run.data.tags)
    assert {"caserec", "caserec-noaug", "sasrec", "trending", "popularity", "simulator"} <= children.keys()
    assert {run.info.status for run in runs} == {"FINISHED"}
    for name, entry in results["models"].items():
        metrics = children[name].data.metrics
        assert children[name].data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert metrics["test_ndcg_at_10"] == entry["test"]["ndcg_at_10"]["value"]
        assert metrics["test_ndcg_at_10_low"] <= metrics["test_ndcg_at_10"] <= metrics["test_ndcg_at_10_high"]
    assert {"test_auc", "counting_test_auc"} <= children["simulator"].data.metrics.keys()
    assert parent.data.tags["gate"] == "passed"
    version = client.get_model_version_by_alias("caserec", "champion")
    assert version.tags["model"] == results["challenger"]["model"] == "caserec"
    assert registry().card("1")["trained_until"] == results["profile"]["last_time"]
    assert "It is now the champion." in " ".join(summarise(results).split())


def test_on_the_champions_own_data_a_run_is_compared_with_its_recorded_results(first_day, logs):
    result = outcome(logs, {"seed": 1})
    results = first_day[1]
    champion = results["models"]["caserec"]["test"]["ndcg_at_10"]["value"]
    assert f"against {champion:.4f} on {results['cases']['test']['cases']} cases" in result["reason"]


def test_a_retrain_is_judged_on_later_rows_and_can_recommend_their_items(first_day, logs):
    results = run_in_process(tiny_settings(write_small_logs(logs), FAST), scheduled=True)
    assert results["profile"]["split"]["validation_from"] > first_day[1]["profile"]["last_time"]
    assert "sasrec" not in results["models"]  # it started warm
    assert results["registration"]["promoted"]  # with no new training rows, it ties with the champion
    nobody = pd.DataFrame({"user_id": ["new"], "item_id": [None], "clicked": [0]})
    old, new = (
        set(mlflow.pyfunc.load_model(f"models:/caserec{which}").predict(nobody, params={"k": 999})["item_id"])
        for which in ("/1", "@champion")
    )
    assert old < new
    assert run_in_process(tiny_settings(logs, FAST), scheduled=True) is None


def test_a_warm_start_trains_on_the_training_rows_that_are_new_to_the_champion(logs, workspace):
    champion = StoredModel(registry().download("1", workspace))
    settings = tiny_settings(write_small_logs(logs))
    dataset = build_dataset(settings.inputs, settings, workspace / "dataset")
    everything = replace(dataset, split=np.zeros_like(dataset.split))
    old, new = (
        champion.predictor().recommender.model,
        warm_start(Experiment(everything, settings), champion).network,
    )
    assert new.items.ids[: len(old.items)] == old.items.ids
    assert len(new.items) > len(old.items)
    assert not new.network.items.table[:5].equal(old.network.items.table[:5])


def test_a_scheduled_run_skips_only_unchanged_data_and_settings(logs):
    assert run_in_process(tiny_settings(logs), scheduled=True) is None  # a new file with the same rows
    assert outcome(logs, {"seed": 1}, scheduled=True)["version"] == "2"


def test_a_full_retrain_comes_when_it_is_due(logs):
    due = {"retraining": {"full_every_days": 1}}
    assert (
        "sasrec" in run_in_process(tiny_settings(write_small_logs(logs), FAST, due), scheduled=True)["models"]
    )


def test_with_too_few_new_cases_the_champion_stays(logs):
    result = outcome(write_small_logs(logs, 0.802))
    assert (result["version"], result["champion"]) == ("2", "1")
    assert "wait for the next run" in result["reason"]


def test_a_challenger_that_trained_on_the_cases_future_is_not_compared(logs):
    result = outcome(write_small_logs(logs), {"logs": {"split": "user"}})
    assert result["champion"] == "1"
    assert "cannot be compared" in result["reason"]


def spoil(fitted):
    fitted = fitted.copy(fitted.name)
    fitted.network.set_blend(-fitted.network.blend.weights)
    return fitted


def test_a_baseline_that_is_significantly_better_is_registered_instead(logs, monkeypatch):
    monkeypatch.setattr(job.rounds, "blended", lambda experiment, fitted: spoil(fitted))
    result = outcome(write_small_logs(logs))
    assert registry().card(result["version"])["model"] in ("trending", "sasrec")


def test_a_model_that_collapses_while_catching_up_is_registered_but_not_promoted(logs, monkeypatch):
    monkeypatch.setattr(job, "catch_up", lambda experiment, fitted, warm: spoil(fitted))
    result = outcome(write_small_logs(logs), scheduled=True)
    assert (result["version"], result["champion"]) == ("2", "1")
    assert "collapsed" in result["reason"]


def test_a_run_does_not_replace_a_champion_that_it_was_not_compared_with(logs, monkeypatch):
    catch_up = job.catch_up

    def overtaken(experiment, fitted, warm):
        monkeypatch.setattr(job, "catch_up", catch_up)
        assert outcome(logs, scheduled=True)["promoted"]
        return catch_up(experiment, fitted, warm)

    monkeypatch.setattr(job, "catch_up", overtaken)
    result = outcome(write_small_logs(logs), scheduled=True)
    assert (result["version"], result["champion"]) == ("3", "2")


def test_without_time_the_test_users_decide(workspace):
    table = small_world().logs().select(["user_id", "item_id", "clicked"])
    reasons = []
    for rows in (9000, 12_000):
        pq.write_table(table.slice(0, rows), "logs.parquet")
        results = run_in_process(tiny_settings("logs.parquet", FAST))
        reasons.append(results["registration"]["reason"])
    assert "trending" not in results["models"]
    assert f"on {results['cases']['test']['cases']} cases" in reasons[1]


BROKEN_FEEDS = {
    "impressions a day": lambda new: new.iloc[::8],
    "click rate": lambda new: new.assign(clicked=np.arange(len(new)) % 50 == 0),
    "unknown items": lambda new: new.assign(item_id="sku-" + new["item_id"]),
}


@pytest.mark.parametrize("symptom", BROKEN_FEEDS)
def test_a_broken_feed_stops_a_scheduled_run_with_the_reason(symptom, logs):
    rows = small_world().logs().to_pandas().astype({"clicked": bool})
    pd.concat([rows[:9600], BROKEN_FEEDS[symptom](rows[9600:])]).to_parquet(logs)
    with pytest.raises(CaserecError, match=symptom):
        outcome(logs, scheduled=True)
    assert len(registry().versions()) == 1


def test_the_demo_has_a_registered_model_of_its_own():
    settings = tiny_settings("logs.csv")
    assert settings.model_name == "caserec"
    assert replace(settings, inputs=type(settings.inputs)()).model_name == "caserec-demo"
