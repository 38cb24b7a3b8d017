"""The same commands where an MLflow server, on loopback, holds the registry and the files."""

import os
import signal
import sys

import mlflow
import pytest

from caserec.config import Settings
from caserec.operations.refresh import KEPT_REFRESHES
from caserec.server.watcher import Watcher
from caserec.tracking.registry import Registry
from caserec.tracking.store import connect
from tests.operations.champions import TRAINED, Models, caserec, train_once, write_logs
from tests.server.clients import Client, eventually, free_port, running


@pytest.mark.slow
def test_refresh_rollback_and_expiry_through_an_mlflow_server(empty_store, workspace, monkeypatch):
    logged_model, port = train_once(empty_store), free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", os.environ["MLFLOW_TRACKING_URI"], "--artifacts-destination", "files"]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("METAFLOW_DATASTORE_SYSROOT_LOCAL", str(workspace))
    with running(*command, start_new_session=True) as server:
        try:
            eventually(lambda: Client(port).send("/health")[0] == 200)
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            models = Models(Registry(connect(), "caserec"), logged_model)
            for _ in range(4):
                models.add()
            assert "version 3 is champion again" in caserec("rollback").output
            for end in (0.8, 0.85, 0.9, 1):
                assert "Refreshed" in caserec("refresh", "--logs", write_logs(TRAINED, end)).output
            assert len(models.registry.snapshots("3")) == 1 + KEPT_REFRESHES
            assert caserec("expire", "--keep-days", 0).output == "Deleted caserec version 1.\n"
            assert len(list(workspace.glob("files/**/card.json"))) == 3
            assert "caserec version 3" in caserec("status").output
            watcher = Watcher(Settings())
            watcher.update()
            pyfunc = mlflow.pyfunc.load_model("models:/caserec@champion").unwrap_python_model()
            assert pyfunc.frames.predictor.snapshot.time == watcher.loaded.trends_until
            assert watcher.loaded.trends_until > models.registry.card("3")["trained_until"] + 1
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    watcher.try_update()
    assert watcher.loaded.version == "3" and "MLflow failed" in watcher.problem
