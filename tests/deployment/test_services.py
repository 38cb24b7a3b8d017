"""The whole flow with nothing on the local disk: logs and datastore on S3, and MLflow on PostgreSQL."""

import sys

import pytest
import yaml

from tests.deployment.servers import answers, free_port, postgresql, running
from tests.flow.harness import (
    CASEREC,
    assert_whole,
    clean_environment,
    execute,
    loaded_champion,
    registry,
    runs,
    start,
)
from tests.support import ROOT, write_small_logs, write_tiny_settings

pytestmark = pytest.mark.slow


def mlflow_server(port, database, aws, folder):
    """With the compose file's own command and switches, moved to loopback."""
    service = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]["mlflow"]
    options = dict(option.split("=", 1) for option in service["command"][2:]) | {
        "--host": "127.0.0.1",
        "--port": port,
        "--workers": 1,
        "--backend-store-uri": database,
        "--artifacts-destination": "s3://caserec/mlflow",
    }
    switches = {name: value for name, value in service["environment"].items() if name.startswith("MLFLOW_")}
    return running(
        [sys.executable, "-m", "mlflow", "server", *(f"{name}={value}" for name, value in options.items())],
        lambda: answers(f"http://127.0.0.1:{port}/health"),
        env=clean_environment(**switches | aws.variables | {"MLFLOW_S3_ENDPOINT_URL": aws.url}),
        cwd=folder,
    )


def test_a_run_on_shared_services_resumes_after_mlflow_goes_down(aws, tmp_path, monkeypatch):
    port, settings = free_port(), write_tiny_settings(tmp_path)
    variables = aws.variables | {
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    aws.client("s3").upload_file(write_small_logs(tmp_path / "logs.parquet"), "caserec", "logs/all.parquet")
    command = [*CASEREC, "run", "--settings", settings, "--logs", "s3://caserec/logs"]

    with postgresql() as database:
        with mlflow_server(port, database, aws, tmp_path):
            run = start(tmp_path, *command, **variables)
            output = "".join(_lines_through("/prepare/", run))
        output += run.stdout.read()
        assert run.wait() == 1, output
        assert "Error: MLflow failed" in output, output
        assert "Traceback" not in output, output

        with mlflow_server(port, database, aws, tmp_path):
            assert registry().champion() is None
            execute(tmp_path, *CASEREC, "resume", **variables)
            assert loaded_champion() == "1"
            [(parent, children)] = runs()
            assert_whole(parent, children)

    assert any(key.endswith("/MLmodel") for key in aws.keys("mlflow/"))
    assert any("/_files/checkpoints/" in key for key in aws.keys("metaflow/"))
    [card] = [key for key in aws.keys("metaflow/mf.cards/") if key.endswith(".html")]
    assert b"popularity" in aws.read(card)
    assert not [*tmp_path.rglob("mlflow.db"), *tmp_path.rglob("mlruns"), *tmp_path.rglob("_files")]


def _lines_through(words, process):
    for line in process.stdout:
        yield line
        if words in line:
            return
