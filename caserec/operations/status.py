"""What is live, how fresh it is by the wall clock, and how the last runs went."""

from dataclasses import asdict, dataclass
from typing import Any

from tabulate import tabulate

from caserec.config import Settings
from caserec.config.operations import OperationsSettings
from caserec.operations.champion import champion_of, open_registry
from caserec.serving.snapshot_names import snapshot_time
from caserec.serving.times import format_time, parse_time, wall_clock
from caserec.tracking.failures import explaining_failures
from caserec.tracking.history import FlowRun, recent_runs
from caserec.tracking.registry import REFRESHED_TAG
from caserec.units import DAY, HOUR

_LISTED_RUNS = 5
_TIMES = {
    "registered": "Registered",
    "trained_until": "Trained until",
    "trends_until": "Trends until",
    "refreshed": "Last refresh",
}


@dataclass(frozen=True)
class Status:
    name: str
    version: str
    model: str
    predecessor: str | None
    registered: int
    trained_until: int | None  # this and the next are the log's time, and None if it has none
    trends_until: int | None
    refreshed: int | None
    runs: list[FlowRun]
    stale: list[str]  # the reasons

    def to_json(self) -> dict[str, Any]:
        values = asdict(self)
        times = {name: format_time(values[name]) for name in _TIMES if values[name] is not None}
        runs = [run | {"started": format_time(run["started"])} for run in values["runs"]]
        return values | times | {"runs": runs}

    def describe(self) -> str:
        facts = [
            ("Champion", f"{self.name} version {self.version} ({self.model})"),
            *((label, _dated(getattr(self, name))) for name, label in _TIMES.items()),
            ("Rolls back to", f"version {self.predecessor}" if self.predecessor else "none"),
            ("State", "STALE. " + " ".join(self.stale) if self.stale else "fresh"),
        ]
        runs = [
            (format_time(run.started), run.status.lower(), run.version, run.outcome or "")
            for run in self.runs
        ]
        columns = ("Last runs", "Status", "Version", "Outcome")
        tables = [tabulate(facts, tablefmt="plain")]
        if runs:
            tables.append(tabulate(runs, columns, "plain", maxcolwidths=[None, None, None, 70]))
        return "\n\n".join(tables)


@explaining_failures()
def status(settings: Settings) -> Status:
    registry = open_registry(settings)
    version = champion_of(registry)
    entry, card = registry.client.get_model_version(registry.name, version), registry.card(version)
    registered, timed = entry.creation_timestamp * 1000, card["trained_until"] is not None
    refreshed = parse_time(entry.tags[REFRESHED_TAG]) if REFRESHED_TAG in entry.tags else None
    return Status(
        name=registry.name,
        version=version,
        model=card["model"],
        predecessor=registry.predecessor(version),
        registered=registered,
        trained_until=card["trained_until"],
        trends_until=max(map(snapshot_time, registry.snapshots(version)), default=None) if timed else None,
        refreshed=refreshed,
        runs=recent_runs(registry.client, settings.registry.experiment, registry.name)[:_LISTED_RUNS],
        stale=_staleness(registered, refreshed or registered, settings.operations),
    )


def _staleness(registered: int, updated: int, limits: OperationsSettings) -> list[str]:
    """A refresh that finds nothing new is no update, so a feed that has stopped shows up here."""
    now, reasons = wall_clock(), []
    if now - updated > limits.stale_after_hours * HOUR:
        reasons.append(f"No new rows have reached it in {limits.stale_after_hours:g} hours.")
    if now - registered > limits.retrain_within_days * DAY:
        reasons.append(f"Its weights are over {limits.retrain_within_days:g} days old.")
    return reasons


def _dated(time: int | None) -> str:
    if time is None:
        return "none"
    age = wall_clock() - time
    span = f"{abs(age) / DAY:,.0f} days" if abs(age) >= 2 * DAY else f"{abs(age) / HOUR:.1f} hours"
    return f"{format_time(time)}, {span} {'ago' if age >= 0 else 'from now'}"
