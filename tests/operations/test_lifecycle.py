import json
import time
from pathlib import Path

import pytest

from caserec.config.load import resolve_settings
from caserec.operations.expiry import expire
from caserec.serving.times import wall_clock
from caserec.tracking.registry import REJECTED_TAG, WEIGHTS_TAG
from caserec.tracking.runs import Run
from caserec.units import DAY
from tests.operations.champions import TRAINED, caserec, write_logs

KEEP_NOTHING = resolve_settings({"operations": {"keep_days": 0}})


def days_pass(monkeypatch, days):
    then = (wall_clock() + days * DAY) * 1000
    monkeypatch.setattr(time, "time_ns", lambda: then)


def versions(models):
    return sorted(str(entry.version) for entry in models.registry.versions())


def test_status_goes_stale_until_new_rows_arrive(models, monkeypatch):
    failed = Run.parent("caserec", "CaseRecFlow/failed")
    failed.log(tags={"registered_model": "caserec", "failure": "pretrain: out of memory"})
    failed.finish("FAILED")
    Run.parent("caserec", "CaseRecFlow/demo").log(tags={"registered_model": "caserec-demo"})
    result = caserec("status")
    assert result.exit_code == 0
    assert "caserec version 1" in result.output and "pretrain: out of memory" in result.output

    days_pass(monkeypatch, 3)
    caserec("refresh", "--logs", write_logs(0, TRAINED))
    result = caserec("status")
    assert (result.exit_code, "STALE. No new rows" in result.output) == (1, True)

    caserec("refresh", "--logs", write_logs(TRAINED, 1))
    found = json.loads(caserec("status", "--json").output)
    assert found["stale"] == [] and found["trends_until"] > found["trained_until"]
    assert [run["status"] for run in found["runs"]] == ["FAILED", "FINISHED"]

    days_pass(monkeypatch, 30)
    assert "weights are over 30 days old" in caserec("status").output


@pytest.mark.parametrize("command", [["status"], ["rollback"], ["refresh", "--logs", "logs.csv"]])
def test_with_no_champion_a_command_says_what_to_type(workspace, command):
    result = caserec(*command)
    assert (result.exit_code, "`caserec run --logs FILES`" in result.output) == (1, True)


def test_the_demo_is_offered_and_can_be_named(models):
    models.registry.client.rename_registered_model("caserec", "caserec-demo")
    assert "`--model caserec-demo`" in caserec("status").output
    assert "caserec-demo version 1" in caserec("status", "--model", "caserec-demo").output


def test_rollback_walks_back_and_rejected_versions_stay_rejected(models):
    registry = models.registry
    models.add(), models.add(promote=False), models.add()
    caserec("refresh", "--logs", write_logs(TRAINED, 1))
    assert "run `caserec refresh" in caserec("rollback").output
    assert registry.champion() == "2" and REJECTED_TAG in registry.version("4").tags
    assert not registry.promote("4", "2")

    result = caserec("rollback", "--logs", write_logs(TRAINED, 1))
    assert "Refreshed caserec version 1" in result.output
    assert registry.champion() == "1" and len(registry.snapshots("1")) == 2
    assert "no earlier champion" in caserec("rollback").output
    assert registry.champion() == "1"


def test_rollback_does_not_go_to_a_version_that_cannot_load(models):
    models.add()
    (models.stored("1").folder / "recommender.safetensors").write_bytes(b"damaged")
    assert "Version 1 does not load" in caserec("rollback").output
    assert models.registry.champion() == "2" and REJECTED_TAG not in models.registry.version("2").tags


def test_expiry_keeps_what_is_live_recent_pinned_or_rejected(models, monkeypatch):
    registry = models.registry
    for _ in range(4):
        models.add()
    registry.roll_back("5", "4", "by hand")
    models.add(promote=False), models.add(promote=False)
    registry.client.set_registered_model_alias("caserec", "pinned", "2")
    folders = {version: models.stored(version).folder for version in versions(models)}
    assert caserec("expire").output == "Nothing is old enough to expire.\n"

    days_pass(monkeypatch, 15)
    assert caserec("expire", "--dry-run").output == "Would delete caserec versions 1, 5, 6.\n"
    assert all(folder.exists() for folder in folders.values())
    assert caserec("expire").output == "Deleted caserec versions 1, 5, 6.\n"
    assert [version for version, folder in folders.items() if folder.exists()] == ["2", "3", "4", "7"]
    assert versions(models) == ["2", "3", "4", "5", "7"]
    assert REJECTED_TAG in registry.versions(**{WEIGHTS_TAG: "digest-5"})[0].tags
    assert caserec("expire").output == "Nothing is old enough to expire.\n"


def test_expiry_spares_the_champion_of_a_run_in_progress(models):
    running = Run.parent("caserec", "CaseRecFlow/slow")
    running.log(tags={"registered_model": "caserec"})
    models.add(), models.add()
    assert expire(KEEP_NOTHING).versions == []
    running.finish()
    assert expire(KEEP_NOTHING).versions == ["1"]


def test_expiry_spares_files_that_another_model_shares(models):
    folder = models.stored("1").folder
    models.registry.client.copy_model_version("models:/caserec/1", "archive")
    models.add(), models.add()
    assert expire(KEEP_NOTHING).versions == ["1"]
    assert folder.exists()


def test_expiry_deletes_study_pieces_once_no_study_is_in_progress(models):
    piece, end = Path(".metaflow/StudyFlow/_kept/_files/rows/fit"), Path(".metaflow/StudyFlow/1/end/9")
    piece.parent.mkdir(parents=True), end.mkdir(parents=True), piece.touch()
    assert expire(KEEP_NOTHING).pieces == 0
    (end / "0.DONE.lock").touch()
    assert caserec("expire").output == "Nothing is old enough to expire.\n"
    assert str(expire(KEEP_NOTHING, dry_run=True)) == "Would delete 1 study piece."
    assert str(expire(KEEP_NOTHING)) == "Deleted 1 study piece."
    assert not piece.parent.exists()


def test_expiry_keeps_the_run_data_of_the_champion_and_its_predecessor(models):
    models.add(), models.add()
    for run in "123":
        task = Path(".metaflow/CaseRecFlow", run, "end/1")
        task.mkdir(parents=True)
        (task / "0.DONE.lock").touch()
    assert expire(KEEP_NOTHING).runs == ["CaseRecFlow/1"]
