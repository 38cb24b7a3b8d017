"""What the flows need from Metaflow beyond their graphs."""

import atexit
import functools
import os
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
from metaflow import Config, FlowSpec, Parameter, card, current
from metaflow.exception import MetaflowException

from caserec.config import Settings
from caserec.config.load import parse_toml, resolve_settings
from caserec.errors import CaserecError
from caserec.pipeline.files import FileStore, FolderStore

__all__ = ["Parameter", "SettingsFlow", "card", "current", "datastore_files", "step"]


class Refusal(MetaflowException):
    headline = "caserec cannot run"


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
        except Exception as error:
            _report_failure(next(iter(inputs[0])) if inputs else flow, error)
            if isinstance(error, CaserecError):
                sys.exit(f"Error: {error}")
            raise

    return metaflow.step(guarded)


def _report_failure(task: Any, error: Exception) -> None:
    if hasattr(task, "plan"):
        from caserec.tracking.runs import report_failure

        report_failure(task.plan["run_id"], f"{current.step_name}: {error}")


def _parse_settings(text: str) -> dict[str, Any]:
    try:
        values = parse_toml(text)
        resolve_settings(values, {"inputs": {"logs": "any"}})  # the options may yet name the logs
    except CaserecError as error:
        raise Refusal(str(error)) from None
    return values


class SettingsFlow(FlowSpec):
    """The options that every flow takes."""

    settings = Config(
        "settings",
        default_value="preset = 'default'",
        parser=_parse_settings,
        plain=True,
        help="A TOML settings file.",
    )
    logs = Parameter(
        "logs", multiple=True, help="A file, folder, quoted glob or s3:// URL. Default: demo logs."
    )
    random_logs = Parameter("random-logs", multiple=True, help="Logs of randomly exposed impressions.")
    items = Parameter("items", help="A file of item features.")
    seed = Parameter("seed", type=int, help="Default: 0.")
    preset = Parameter("preset", help="quick, default or paper.")
    strategy = Parameter("strategy", help="Of augmentation: self-improving, random or none.")

    def chosen_settings(self) -> Settings:
        def given(**options: Any) -> dict[str, Any]:
            return {name: value for name, value in options.items() if value not in (None, (), [])}

        options = given(seed=self.seed, preset=self.preset) | {
            "inputs": given(logs=self.logs, random_logs=self.random_logs, items=self.items),
            "augmentation": given(strategy=self.strategy),
        }
        return resolve_settings(self.settings, options)
