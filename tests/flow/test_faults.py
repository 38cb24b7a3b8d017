"""Faults within a step. These call the steps in this process, as a retry or `resume` would call them."""

import shutil
import subprocess

import pytest
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from caserec.pipeline.dispatch import open_job
from caserec.pipeline.files import FolderStore
from caserec.pipeline.in_process import run_in_process
from caserec.pipeline.intake import begin
from caserec.tracking.registry import Registry
from tests.flow.harness import assert_whole, loaded_champion, registry, runs
from tests.support import tiny_settings, write_small_logs

pytestmark = pytest.mark.slow


@pytest.fixture
def small_disk(empty_store, tmp_path, monkeypatch):
    """A working folder, with MLflow's store, on a file system of its own."""
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]).returncode:
        pytest.skip("it takes root on Linux to mount a small disk")
    shutil.copy(empty_store, disk)
    monkeypatch.chdir(disk)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{disk / 'mlflow.db'}")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, leaving):
    (disk / "filler").unlink(missing_ok=True)
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))


def started(folder, logs):
    """A job, and the arguments of its `train_recommender`."""
    store = FolderStore(folder / "files")
    job = open_job(begin(tiny_settings(logs), "test/1", store), store)
    trend = job.prepare()
    trained = (trend, job.train_simulator(trend), job.pretrain(trend))
    return job, ([job.augment(blocks, *trained) for blocks in job.plan_shards()], *trained)


def ready_to_register(folder, logs):
    """A job, and the arguments of its `register`."""
    job, training = started(folder, logs)
    models = [*job.train_recommender(*training), *map(job.baseline, job.plan.baselines)]
    challenger, evaluation = job.evaluate(models, training[2])
    return job, (job.catch_up(challenger), evaluation)


def test_a_full_disk_leaves_the_champion_whole(small_disk, tmp_path):
    run_in_process(tiny_settings(write_small_logs(tmp_path / "early.parquet", 0.6)))
    job, arguments = ready_to_register(tmp_path, write_small_logs(tmp_path / "logs.parquet"))

    for free in (0, 20_000, 100_000, 400_000):  # it fills up at a later point each time
        fill(small_disk, free)
        with pytest.raises((OSError, MlflowException, SQLAlchemyError), match=r"No space left|disk is full"):
            job.register(*arguments)
        assert loaded_champion() == "1"
    (small_disk / "filler").unlink()
    outcome = job.register(*arguments)[0]["registration"]

    assert outcome["version"] == "2"
    assert loaded_champion() == outcome["champion"]
    assert_whole(*runs()[1])


def test_losing_mlflow_between_a_version_and_its_alias_makes_no_second_version(workspace, monkeypatch):
    job, arguments = ready_to_register(workspace, write_small_logs(workspace / "logs.parquet"))

    def unreachable(*_):
        raise MlflowException("connection refused")

    with monkeypatch.context() as patch, pytest.raises(MlflowException):
        patch.setattr(Registry, "promote", unreachable)
        job.register(*arguments)
    assert (len(registry().versions()), registry().champion()) == (1, None)
    job.register(*arguments)

    assert (len(registry().versions()), loaded_champion()) == (1, "1")


def test_a_corrupt_checkpoint_is_trained_again(workspace, capsys):
    job, training = started(workspace, write_small_logs(workspace / "logs.parquet"))
    expected = job.train_recommender(*training)
    [checkpoint] = (workspace / "files" / "checkpoints").iterdir()
    whole = checkpoint.read_bytes()
    middle = len(whole) // 2

    assert job.train_recommender(*training) == expected
    assert "restored from its checkpoint" in capsys.readouterr().out
    for damaged in (b"", whole[:middle], whole[:middle] + bytes(4096) + whole[middle + 4096 :]):
        checkpoint.write_bytes(damaged)
        assert job.train_recommender(*training) == expected
        assert "training it again" in capsys.readouterr().out
