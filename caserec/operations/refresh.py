"""Gives a registered model new trends and new items, with no retraining."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caserec.config import Settings
from caserec.config.logs import LogSettings
from caserec.dataset import Dataset
from caserec.errors import require
from caserec.histories import UNKNOWN, Vocabulary
from caserec.logs import read_items
from caserec.operations.champion import champion_of, open_registry
from caserec.operations.reading import log_settings_for, note_on_rejects, read_logs, require_logs
from caserec.operations.recount import Recount, recount
from caserec.serving.stored import StoredModel, with_features_for, write_snapshot
from caserec.serving.times import format_time, wall_clock
from caserec.tracking.failures import explaining_failures
from caserec.tracking.registry import REFRESHED_TAG, Registry
from caserec.trends import Snapshot
from caserec.units import DAY

KEPT_REFRESHES = 3  # loading a model downloads them all


@dataclass(frozen=True)
class Refreshed:
    changed: bool
    summary: str

    def __str__(self) -> str:
        return self.summary


@explaining_failures()
def refresh(settings: Settings) -> Refreshed:
    """Attach a snapshot of `settings.inputs` to the champion. It is no error if nothing is new."""
    require_logs(settings)
    registry = open_registry(settings)
    return refresh_version(registry, champion_of(registry), settings)


def refresh_version(registry: Registry, version: str, settings: Settings) -> Refreshed:
    name = f"{registry.name} version {version}"
    with tempfile.TemporaryDirectory(prefix="caserec-") as scratch:
        stored = StoredModel(registry.download(version, Path(scratch)))
        require(
            stored.card["trained_until"] is not None,
            f"{name} was trained on logs without time, so it has no trends to refresh. Use `caserec run`.",
        )
        predictor, log_settings = stored.predictor(), log_settings_for(stored.card, settings.logs)
        latest, dataset = predictor.snapshot, read_logs(settings, log_settings, Path(scratch) / "logs")
        _check_times(dataset, latest)
        counted = recount(dataset, stored.snapshots(), latest)
        features = _features(latest, counted.snapshot.items, settings.inputs.items, log_settings)
        snapshot = with_features_for(predictor.recommender, replace(counted.snapshot, features=features))
        if not (counted.impressions or counted.clicks) and _same_features(snapshot.features, latest.features):
            covered = f"{name} already covers these logs, up to {format_time(latest.time)}."
            return Refreshed(False, f"Nothing new: {covered}{note_on_rejects(dataset)}")
        replace(predictor, snapshot=snapshot).warm_up()
        file = write_snapshot(snapshot, Path(scratch))
        registry.attach_snapshot(version, file)
    registry.tag(version, **{REFRESHED_TAG: format_time(wall_clock())})
    _, *refreshes = registry.snapshots(version)
    for old in refreshes[:-KEPT_REFRESHES]:
        if old < file.name:
            registry.delete_snapshot(version, old)
    return Refreshed(True, f"Refreshed {name} {_describe(counted)}{note_on_rejects(dataset)}")


def _check_times(dataset: Dataset, latest: Snapshot) -> None:
    newest, tomorrow = dataset.profile["last_time"], wall_clock() + DAY
    require(newest is not None, "These logs have no timestamps, which trends need. Check logs.columns.time.")
    # A snapshot from the future would pass over every true row until then.
    require(
        newest <= tomorrow or latest.time > tomorrow,
        f"The logs have a row from the future, at {format_time(newest)}. Fix it, or set logs.until.",
    )


def _features(
    latest: Snapshot, items: Vocabulary, file: str | None, settings: LogSettings
) -> pa.Table | None:
    """The file's features, and those of earlier refreshes for the items that it leaves out."""
    if file is None:
        return latest.features
    features = read_items(file, settings)
    features = features.filter(items.encode(features["item_id"]) != UNKNOWN)
    if latest.features is None:
        return features
    left_out = Vocabulary(features["item_id"]).encode(latest.features["item_id"]) == UNKNOWN
    return pa.concat_tables([latest.features.filter(left_out), features])


def _same_features(first: pa.Table | None, second: pa.Table | None) -> bool:
    if not first or not second:
        return not first and not second
    first, second = first.sort_by("item_id"), second.sort_by("item_id")
    # To Arrow, a missing number differs from itself.
    return first.select(["item_id", "tags"]).equals(second.select(["item_id", "tags"])) and all(
        np.array_equal(pc.list_flatten(first[name]), pc.list_flatten(second[name]), equal_nan=True)
        for name in ("numbers", "vector")
    )


def _describe(counted: Recount) -> str:
    text = (
        f"up to {format_time(counted.snapshot.time)}: {counted.impressions:,} more impressions, "
        f"{counted.clicks:,} more clicks, {counted.items:,} new items."
    )
    if counted.passed_over:
        text += f" {counted.passed_over:,} older impressions were taken as already counted."
    return text
