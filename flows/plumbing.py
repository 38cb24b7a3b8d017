"""What the flows need from Metaflow beyond their graphs."""

import atexit
import contextlib
import functools
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Metaflow refuses to run as root or with no user, as in most containers. This must precede its import.
if all(
    os.environ.get(name, "root") in ("root", "")
    for name in ("METAFLOW_USER", "SUDO_USER", "USERNAME", "USER")
):
    os.environ["METAFLOW_USER"] = "caserec"

import metaflow
from deployment import Placed, Scheduled, gpu
from failures import report_step_failure
from metaflow import Config, FlowSpec, Parameter, card, current
from options import Checked, parse_settings, paths_parameter, settings_from

from caserec.config import Settings
from caserec.memory import tune_memory
from caserec.pipeline.files import FileStore, FolderStore

__all__ = ["Parameter", "Scheduled", "SettingsFlow", "card", "current", "datastore_files", "gpu", "step"]


class _RemoteFiles:
    def __init__(self, storage: Any, prefix: str) -> None:
        self.storage, self.prefix = storage, prefix

    def put(self, name: str, file: Path) -> None:
        with file.open("rb") as stream:
            self.storage.save_bytes([(f"{self.prefix}/{name}", stream)], overwrite=True)

    def get(self, name: str) -> Path | None:
        download = self.storage.load_bytes([f"{self.prefix}/{name}"])
        atexit.register(download.__exit__, None, None, None)
        _, file, _ = next(iter(download.__enter__()))
        return Path(file) if file else None


def datastore_files(flow: FlowSpec, run_id: str) -> FileStore:
    """A folder of the flow's datastore, under the run that ingested the logs.

    Artifacts will not do: they are pickled in memory, and a log is memory-mapped.
    """
    storage, prefix = flow._datastore.parent_datastore._storage_impl, f"{current.flow_name}/{run_id}/_files"
    if storage.TYPE == "local":
        return FolderStore(Path(storage.full_uri(prefix)))
    return _RemoteFiles(storage, prefix)


def step(function: Callable[..., None]) -> Callable[..., None]:
    """A Metaflow step that reports a user's mistake in one line, and any failure to MLflow."""

    @functools.wraps(function)
    def guarded(flow: FlowSpec, *inputs: Any) -> None:
        try:
            function(flow, *inputs)
        except (Exception, KeyboardInterrupt) as error:
            task = next(iter(inputs[0])) if inputs else flow
            if line := report_step_failure(getattr(task, "plan", {}).get("run_id"), current.step_name, error):
                sys.exit(f"Error: {line}")
            raise

    return metaflow.step(guarded)


@Placed()
@Checked()
class SettingsFlow(FlowSpec):
    """The options that every flow takes."""

    settings = Config(
        "settings",
        default_value="preset = 'default'",
        parser=parse_settings,
        plain=True,
        help="A TOML settings file.",
    )
    logs = paths_parameter("logs", "A file, folder, quoted glob or s3:// URL. Default: demo logs.")
    random_logs = paths_parameter("random-logs", "Logs of randomly exposed impressions.")
    items = Parameter("items", help="A file of item features.")
    seed = Parameter("seed", type=int, help="Default: 0.")
    preset = Parameter("preset", help="quick, default or paper.")
    strategy = Parameter("strategy", help="Of augmentation: self-improving, random or none.")

    def __init__(self, use_cli: bool = True) -> None:
        if use_cli:
            _prepare_process()
        super().__init__(use_cli)

    def chosen_settings(self) -> Settings:
        return settings_from(self.settings, functools.partial(getattr, self))


def _prepare_process() -> None:
    # Metaflow would share a parent folder's datastore, and two first runs would race to create it.
    with contextlib.suppress(OSError):
        Path(".metaflow").mkdir()
    # On SIGTERM Metaflow would leave its tasks running. On Ctrl-C it ends them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Where pylint is installed, Metaflow would have it read the flow, and so torch, before every run.
    os.environ.setdefault("METAFLOW_PYLINT", "false")
    tune_memory()
