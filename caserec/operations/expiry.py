"""Deletes the versions, run data and study pieces that nothing needs any more."""

from dataclasses import dataclass

from caserec.config import Settings
from caserec.errors import CaserecError
from caserec.operations.champion import open_registry
from caserec.operations.run_data import ABANDONED_AFTER, expire_run_data, expire_study_pieces, find_datastore
from caserec.serving.times import parse_time, wall_clock
from caserec.tracking.failures import explaining_failures
from caserec.tracking.history import flow_run_of, recent_runs
from caserec.tracking.registry import (
    EXPIRED_TAG,
    REJECTED_TAG,
    REPLACED_TAG,
    WEIGHTS_TAG,
    ModelVersion,
    Registry,
)
from caserec.tracking.store import store_lock
from caserec.units import DAY


@dataclass(frozen=True)
class Expired:
    name: str
    versions: list[str]
    runs: list[str]
    pieces: int
    dry_run: bool

    def __str__(self) -> str:
        parts = [f"{self.name} version{'s' * (len(self.versions) > 1)} {', '.join(self.versions)}"] * bool(
            self.versions
        )
        parts += [f"the data of {len(self.runs)} run{'s' * (len(self.runs) > 1)}"] * bool(self.runs)
        parts += [f"{self.pieces:,} study piece{'s' * (self.pieces > 1)}"] * bool(self.pieces)
        if not parts:
            return "Nothing is old enough to expire."
        return f"{'Would delete' if self.dry_run else 'Deleted'} {' and '.join(parts)}."


@explaining_failures()
def expire(settings: Settings, dry_run: bool = False) -> Expired:
    registry = open_registry(settings)
    before = int(max(wall_clock() - settings.operations.keep_days * DAY, 0))
    with store_lock():  # so that no promotion or rollback changes what is needed
        versions, live = registry.versions(), _live(registry)
        needed = live | _in_use_since(versions, min([before, *_starts_in_progress(registry, settings)]))
        old = [
            entry
            for entry in versions[1:]  # the newest is how a scheduled run knows that its data is unchanged
            if str(entry.version) not in needed
            and WEIGHTS_TAG in entry.tags
            and EXPIRED_TAG not in entry.tags
        ]
        for entry in [] if dry_run else old:
            registry.expire(entry)
    trained_in = (entry.run_id for entry in versions if str(entry.version) in live and entry.run_id)
    protected = set(filter(None, (flow_run_of(registry.client, run_id) for run_id in trained_in)))
    datastore = find_datastore()
    runs = expire_run_data(datastore, before, protected, dry_run) if datastore else []
    pieces = expire_study_pieces(datastore, before, dry_run) if datastore else 0
    return Expired(registry.name, [str(entry.version) for entry in reversed(old)], runs, pieces, dry_run)


def _live(registry: Registry) -> set[str]:
    """The champion, its predecessor, and any version that someone has given an alias."""
    champion = registry.champion()
    predecessor = champion and registry.predecessor(champion)
    return {*registry.aliases().values(), *filter(None, [predecessor])}


def _starts_in_progress(registry: Registry, settings: Settings) -> list[int]:
    """A run picks the champion to judge against before its ingest, and starts in MLflow after it."""
    runs = recent_runs(registry.client, settings.registry.experiment, registry.name)
    silent_since = wall_clock() - ABANDONED_AFTER
    return [run.started - DAY for run in runs if run.status == "RUNNING" and run.started > silent_since]


def _in_use_since(versions: list[ModelVersion], since: int) -> set[str]:
    """The versions that were made since then, or were champion since then."""
    made = [entry for entry in versions if entry.creation_timestamp * 1000 >= since]
    rejected = [entry for entry in versions if _rejected_since(entry, since)]
    replaced = {entry.tags[REPLACED_TAG] for entry in made if REPLACED_TAG in entry.tags}
    return replaced | {str(entry.version) for entry in made + rejected}


def _rejected_since(entry: ModelVersion, since: int) -> bool:
    try:
        return parse_time(entry.tags[REJECTED_TAG]) >= since
    except (KeyError, CaserecError):  # a tag set by hand may hold no time
        return False
