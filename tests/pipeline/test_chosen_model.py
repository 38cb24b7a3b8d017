"""Runs whose `model` setting names a baseline."""

import pytest

from caserec.config import BASELINES
from caserec.config.load import resolve_settings
from caserec.pipeline.in_process import run_in_process
from caserec.pipeline.plan import Plan
from caserec.pipeline.retraining import run_identity
from caserec.pipeline.summary import summarise
from caserec.report import render_report
from caserec.tracking.pyfunc import load_back
from caserec.tracking.registry import Registry
from caserec.tracking.store import connect
from tests.support import TINY, tiny_settings, write_small_logs


@pytest.mark.parametrize("name", BASELINES)
def test_the_plan_trains_the_chosen_baseline_once(name):
    plan = Plan(resolve_settings({"model": name}), "run", None, False, "", None)
    assert sorted(plan.baselines) == sorted({name, "sasrec", "popularity"})


def test_only_the_chosen_baselines_table_makes_a_scheduled_run_train_again():
    def identity(**values):
        return run_identity(resolve_settings(values), "files")

    assert identity() == identity(core={"width": 32}) != identity(model="sasrec")
    assert identity(model="core") != identity(model="core", core={"width": 32})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert4rec", "ease", "popularity"])
def test_the_chosen_baseline_is_registered_and_caught_up_on_every_run(name, workspace):
    chosen = {"model": name, "bert4rec": TINY["sasrec"], "augmentation": {"strategy": "none"}}
    registry = Registry(connect(), "caserec")
    for version, share in (("1", 0.8), ("2", 1.0)):
        settings = tiny_settings(write_small_logs(workspace / "logs.parquet", share), chosen)
        results = run_in_process(settings, scheduled=True)
        assert registry.card(version)["model"] == name
        assert f"Registered {name} as caserec version {version}" in summarise(results)
        assert f"{name} was registered" in render_report(results)
        loaded = load_back(registry.uri(version))
        assert len(loaded.recommender.model.items) == loaded.snapshot.known.sum()
    assert name != "popularity" or registry.champion()
