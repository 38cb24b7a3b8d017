import os
import shutil

import pytest

from caserec.memory import tune_memory

tune_memory()
os.environ.setdefault("OMP_NUM_THREADS", "1")  # each of the parallel workers would take every core


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so each test gets a copy of one empty store."""
    from caserec.tracking.store import connect

    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(file.parent)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        connect(create=True)
    return file


@pytest.fixture
def workspace(empty_store, tmp_path, monkeypatch):
    """A working folder with an MLflow store of its own."""
    shutil.copy(empty_store, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    return tmp_path
