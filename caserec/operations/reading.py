"""Reads logs for a registered model, in the way that its run read them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from caserec.config import Settings
from caserec.config.load import resolve_settings
from caserec.config.logs import LogSettings
from caserec.dataset import Dataset
from caserec.errors import require
from caserec.logs import ingest


def require_logs(settings: Settings) -> None:
    require(settings.inputs.log_paths, "No logs were given. Add --logs FILES, or set inputs.logs.")


def log_settings_for(card: dict[str, Any], given: LogSettings) -> LogSettings:
    """The run's settings, under any that are given and differ from the default."""
    defaults = asdict(LogSettings())
    changed = {name: value for name, value in asdict(given).items() if value != defaults[name]}
    # The run's last day would hide every newer row.
    trained = resolve_settings({"logs": card["settings"]["logs"] | {"until": None}}).logs
    chosen = resolve_settings({"logs": asdict(trained) | changed}).logs
    # Feedback codes are the model's own, though the columns that hold them may have changed.
    sources = {kind.name: kind for kind in chosen.feedback}
    return replace(chosen, feedback=tuple(sources.get(kind.name, kind) for kind in trained.feedback))


def read_logs(settings: Settings, log_settings: LogSettings, folder: Path) -> Dataset:
    inputs = settings.inputs
    ingest(inputs.log_paths, folder, log_settings, random_logs=inputs.random_log_paths, for_training=False)
    return Dataset.load(folder)


def note_on_rejects(dataset: Dataset) -> str:
    rejected = dataset.profile["rejected"]
    return f" {rejected:,} bad rows were left out; `caserec inspect` lists them." if rejected else ""
