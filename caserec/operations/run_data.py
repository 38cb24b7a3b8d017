"""Deletes old runs and study pieces from a local Metaflow datastore, which has no command for that."""

import contextlib
import json
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from caserec.pipeline.files import KEPT
from caserec.serving.times import wall_clock
from caserec.units import DAY

FLOW = "CaseRecFlow"  # other flows in the same datastore may not be ours
STUDY_FLOW = "StudyFlow"
ABANDONED_AFTER = 7 * DAY  # a killed run looks like one in progress, until it has been silent this long
_WRITING_WITHIN = DAY // 24
_NOT_RUNS = ("data", "_meta", KEPT)


@dataclass(frozen=True)
class _Run:
    folder: Path

    @cached_property
    def last_written(self) -> int:
        return max(map(_modified, [self.folder, *self.folder.rglob("*")]))

    def is_unfinished_and_active(self, within: int) -> bool:
        return self.last_written > wall_clock() - within and not any(self.folder.glob("end/*/*.DONE.lock"))

    @cached_property
    def artifacts(self) -> set[tuple[str, str]]:
        """Each artifact's name, and the key of its content in the flow's shared `data` folder."""
        found: set[tuple[str, str]] = set()
        for file in self.folder.glob("*/*/*.data.json"):
            with contextlib.suppress(json.JSONDecodeError):  # its task is writing it, or died doing so
                found |= json.loads(file.read_bytes())["objects"].items()
        return found

    @property
    def file_stores(self) -> set[str]:
        """Equal for a resumed run and the run whose `_files` it reads."""
        return {key for name, key in self.artifacts if name == "files_run"}


def find_datastore() -> Path | None:
    """Where Metaflow looks: its setting, or else the working folder and those above it."""
    root = os.environ.get("METAFLOW_DATASTORE_SYSROOT_LOCAL")
    folders = [Path(root)] if root else [Path.cwd(), *Path.cwd().parents]
    return next((folder / ".metaflow" for folder in folders if (folder / ".metaflow").is_dir()), None)


def expire_run_data(datastore: Path, before: int, protected: Collection[str], dry_run: bool) -> list[str]:
    """Returns the names, `<flow>/<run ID>`, of the runs that go."""
    flow = datastore / FLOW
    runs = {f"{FLOW}/{run.folder.name}": run for run in _runs(flow)}
    # `resume` takes up the latest run.
    latest = [f"{FLOW}/{file.read_text().strip()}" for file in flow.glob("latest_run")]
    old = {
        name
        for name, run in runs.items()
        if name not in (*protected, *latest)
        and run.last_written < before
        and not run.is_unfinished_and_active(ABANDONED_AFTER)
    }
    in_use = {key for name in runs.keys() - old for key in runs[name].file_stores}
    expired = sorted(name for name in old if not runs[name].file_stores & in_use)
    if not dry_run:
        for name in expired:
            cards = datastore / "mf.cards" / FLOW / "runs" / runs[name].folder.name
            for folder in filter(Path.exists, (cards, runs[name].folder)):
                shutil.rmtree(folder)
        _delete_unused_content(flow, before)
    return expired


def expire_study_pieces(datastore: Path, before: int, dry_run: bool) -> int:
    """Returns how many go. None does while a study may be running, or waiting to be carried on."""
    flow = datastore / STUDY_FLOW
    if any(run.is_unfinished_and_active(ABANDONED_AFTER) for run in _runs(flow)):
        return 0
    old = [file for file in (flow / KEPT).glob("_files/*/*") if _modified(file) < before]
    if not dry_run:
        for file in old:
            file.unlink(missing_ok=True)
        for folder in {file.parent for file in old}:
            with contextlib.suppress(OSError):  # it has pieces left
                folder.rmdir()
    return len(old)


def _runs(flow: Path) -> list[_Run]:
    return [_Run(folder) for folder in flow.glob("*") if folder.is_dir() and folder.name not in _NOT_RUNS]


def _delete_unused_content(flow: Path, before: int) -> None:
    runs = _runs(flow)
    # A task reuses stored content a moment before it records that. The next expiry will do this instead.
    if any(run.is_unfinished_and_active(_WRITING_WITHIN) for run in runs):
        return
    used = {key for run in runs for _, key in run.artifacts}
    for file in flow.glob("data/*/*"):
        if file.name.removesuffix("_meta") not in used and _modified(file) < before:
            file.unlink(missing_ok=True)


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns // 1000
    except FileNotFoundError:  # a run has just moved it
        return wall_clock()
