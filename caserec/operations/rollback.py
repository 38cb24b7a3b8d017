"""Returns the alias to the previous champion."""

from caserec.config import Settings
from caserec.errors import CaserecError
from caserec.operations.champion import champion_of, open_registry
from caserec.operations.refresh import refresh_version
from caserec.serving.snapshot_names import snapshot_time
from caserec.serving.times import format_time, wall_clock
from caserec.tracking.failures import explaining_failures, one_line
from caserec.tracking.pyfunc import load_back
from caserec.tracking.registry import Registry


@explaining_failures()
def rollback(settings: Settings, refresh_first: bool = False) -> str:
    """The rejected version's snapshot does not come along: bad data may be the reason for the rollback."""
    registry = open_registry(settings)
    rejected = champion_of(registry)
    restored = registry.predecessor(rejected)
    if restored is None:
        raise CaserecError(f"{registry.name} version {rejected} has no earlier champion left to return to.")
    notes = [refresh_version(registry, restored, settings).summary] if refresh_first else []
    try:
        trends_until = load_back(registry.uri(restored)).snapshot.time
    except Exception as error:
        raise CaserecError(
            f"Version {restored} does not load, so version {rejected} is still champion. {one_line(error)}"
        ) from None
    lag = _note_on_lag(registry, rejected, trends_until)
    registry.roll_back(rejected, restored, format_time(wall_clock()))
    done = f"{registry.name} version {restored} is champion again, and version {rejected} is rejected."
    return "\n".join([*notes, done + lag])


def _note_on_lag(registry: Registry, rejected: str, trends_until: int) -> str:
    if max(map(snapshot_time, registry.snapshots(rejected)), default=0) <= trends_until:
        return ""
    return (
        f" Its trends and items end at {format_time(trends_until)}, before the rejected version's:"
        " run `caserec refresh --logs FILES` with the logs since then."
    )
