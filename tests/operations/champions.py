"""One real run, whose model is then registered afresh for each test."""

import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from caserec.cli import main
from caserec.pipeline.in_process import run_in_process
from caserec.serving.stored import StoredModel
from caserec.tracking.registry import STORED_PATH, WEIGHTS_TAG, Registry
from caserec.tracking.runs import Run
from caserec.tracking.store import connect
from tests.support import small_world, tiny_settings

WORLD = small_world("news")
LOGS = WORLD.logs()
TRAINED = 0.7  # the share of the log that the run saw


def write_logs(start, end, name=None, logs=LOGS):
    """A stretch of the log, cut between slates."""
    times = logs["timestamp"].to_numpy()
    first, last = (
        times.searchsorted(times[int(share * len(times))]) if share < 1 else len(times)
        for share in (start, end)
    )
    file = name or f"logs-{start}-{end}.parquet"
    pq.write_table(logs.slice(first, last - first), file)
    return file


def caserec(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@cache
def train_once(empty_store):
    """The logged model's folder. The challenger is always the network, which reads item features."""
    folder = Path(tempfile.mkdtemp(dir=empty_store.parent))
    shutil.copy(empty_store, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        patch.setattr("caserec.pipeline.plan.Plan.baselines", ["popularity"])
        pq.write_table(WORLD.item_features(), "items.parquet")
        options = {"inputs": {"items": "items.parquet"}, "augmentation": {"strategy": "none"}}
        run_in_process(tiny_settings(write_logs(0, TRAINED), options))
        return Path(connect().get_model_version_download_uri("caserec", "1").removeprefix("file://"))


@dataclass
class Models:
    registry: Registry
    logged_model: Path

    def add(self, promote=True):
        """A new version with files of its own, from a finished flow run."""
        registry, client = self.registry, self.registry.client
        number = len(client.search_logged_models([self._experiment()])) + 1
        parent = Run.parent("caserec", f"CaseRecFlow/{number}")
        child = parent.child("caserec")
        model = client.create_logged_model(self._experiment(), source_run_id=child.id)
        client.log_model_artifacts(model.model_id, str(self.logged_model))
        version = registry.add(model.model_id, child.id, {WEIGHTS_TAG: f"digest-{number}"})
        parent.log(tags={"registered_model": registry.name, "registered_version": version})
        parent.finish()
        if promote:
            assert registry.promote(version, registry.champion())
        return version

    def stored(self, version="1"):
        """The registry's own files, not a copy."""
        root = self.registry.client.get_model_version_download_uri(self.registry.name, version)
        return StoredModel(Path(root.removeprefix("file://")) / STORED_PATH)

    def _experiment(self):
        client = self.registry.client
        experiment = client.get_experiment_by_name("caserec")
        location = str(Path.cwd() / "mlruns") if client.tracking_uri.startswith("sqlite") else None
        return experiment.experiment_id if experiment else client.create_experiment("caserec", location)


@pytest.fixture
def models(empty_store, workspace, monkeypatch):
    """A workspace whose champion is version 1."""
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("METAFLOW_DATASTORE_SYSROOT_LOCAL", str(workspace))
    logged_model = train_once(empty_store)
    models = Models(Registry(connect(), "caserec"), logged_model)
    models.add()
    return models
