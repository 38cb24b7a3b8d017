"""Reads every source, whatever its shape, into the one table `events`."""

from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from caserec.config.logs import LogSettings
from caserec.errors import require
from caserec.logs.columns import feedback_column, find_column, missing_column, plain
from caserec.logs.database import Database, quoted
from caserec.logs.reader import Reader
from caserec.logs.slates import explode_slates
from caserec.logs.sources import Source, open_sources

ROW_PER_IMPRESSION, ROW_PER_SLATE, EVENT_STREAM = "impressions", "slates", "events"
_ROLES = (
    "user",
    "item",
    "clicked",
    "time",
    "click_time",
    "slate",
    "event",
    "random",
    "propensity",
    "earlier",
    "slate_problem",
)


def load_events(
    database: Database, reader: Reader, random_paths: Collection[str], settings: LogSettings
) -> list[dict[str, Any]]:
    """Returns how each group of files was read."""
    database.run(
        "read/tables",
        impression_events=list(settings.impression_events),
        click_events=list(settings.click_events),
        kinds=[kind.name for kind in settings.feedback],
        # A kind with a threshold is never met by an event's name alone.
        kind_events=[kind.name if kind.at_least is None else None for kind in settings.feedback],
    )
    sources = []
    for source in open_sources(database, reader, random_paths, settings):
        sources.append(source := _settle_roles(source, database.types("shaped"), settings))
        with reader.explaining_errors(source.where):
            _load(database, source, settings)
    require(sources, "None of the log files can be read.")
    _require_named_columns(sources, settings)
    _require_clicks(sources, settings)
    _keep_bad_lines(database, reader)
    return [
        {
            "format": source.format or _shape(source),
            "shape": _shape(source),
            "example": source.where,
            "files": source.files,
            "columns": source.mapping,
        }
        for source in sources
    ]


def _shape(source: Source) -> str:
    if not {"clicked", "click_time"} & set(source.mapping):
        return EVENT_STREAM
    return ROW_PER_SLATE if "items" in source.mapping else ROW_PER_IMPRESSION


def _is_named_by_file(source: Source) -> bool:
    return _shape(source) == EVENT_STREAM and "event" not in source.mapping


def _settle_roles(source: Source, types: dict[str, str], settings: LogSettings) -> Source:
    """Adds what column names alone do not tell."""
    mapping = dict(source.mapping)
    if source.event in settings.click_events and "time" not in mapping and "click_time" in mapping:
        mapping["time"] = mapping.pop("click_time")
    if types.get(mapping.get("item", ""), "").endswith("]"):
        mapping["items"] = mapping.pop("item")
    if "items" in mapping and "clicked" not in mapping:
        mapping.pop("click_time", None)  # it does not say which item was clicked
    if "date" in mapping and types[mapping["time"]] not in ("VARCHAR", "TIME"):
        del mapping["date"]
    for kind in settings.feedback:
        if column := feedback_column(kind, source.header, source.where):
            mapping[f"feedback:{kind.name}"] = column
        elif column := find_column("feedback", source.header, source.where, "feedback"):
            mapping["feedback"] = column
    return replace(source, mapping=mapping)


def _load(database: Database, source: Source, settings: LogSettings) -> None:
    table, cells = "shaped", {role: quoted(column) for role, column in source.mapping.items()}
    if source.format and "_earlier" in source.header:
        cells["earlier"] = "_earlier"
    if "date" in cells:
        cells["time"] = f"with_day({cells['date']}, {cells['time']})"
    if _is_named_by_file(source):
        database.set(file_event=source.event or settings.impression_events[0])
        cells["event"] = "getvariable('file_event')"
    if "items" in cells:
        table, cells = "slate_items", explode_slates(database, cells)
    selected = [f"{cells.get(role, 'NULL::VARCHAR')} AS {quoted(role)}" for role in _ROLES]
    selected += _feedback_cells(database, cells, settings)
    database.view("mapped", f"SELECT _origin AS origin, {', '.join(selected)} FROM {table}")
    database.run(
        "read/events", all_random=source.random, has_flag="clicked" in cells, has_event="event" in cells
    )


def _feedback_cells(database: Database, cells: dict[str, str], settings: LogSettings) -> list[str]:
    """SQL for the last listed kind that a row's columns show, and for a cell that cannot be read."""
    codes, unreadable = ["0"], ["NULL::VARCHAR"]
    if "feedback" in cells:
        codes.append(f"kind_code('kinds', {cells['feedback']})")
    for code, kind in enumerate(settings.feedback, 2):
        if cell := cells.get(f"feedback:{kind.name}"):
            applies = f"as_flag({cell})"
            if kind.at_least is not None:
                database.set(**{f"at_least_{code}": kind.at_least})
                applies = f"as_number({cell}) >= getvariable('at_least_{code}')"
            codes.append(f"CASE WHEN {applies} THEN {code} END")
            unreadable.append(f"CASE WHEN ({applies}) IS NULL THEN as_text({cell}) END")
    return [f"greatest({', '.join(codes)}) AS kind", f"coalesce({', '.join(unreadable)}) AS unreadable_kind"]


def _require_clicks(sources: list[Source], settings: LogSettings) -> None:
    """A file that says nothing of clicks is all skips only if files of clicks came with it."""
    silent = [source for source in sources if _is_named_by_file(source)]
    if not any(source.event in settings.click_events for source in silent):
        for source in silent:
            require(source.event in settings.rewards, missing_column("clicked", source.header, source.where))


def _require_named_columns(sources: list[Source], settings: LogSettings) -> None:
    used = {plain(column) for source in sources for column in source.mapping.values()}
    roles = {role for source in sources for role in source.mapping}
    for role, name in asdict(settings.columns).items():
        require(
            not name or plain(name) in used,
            f"logs.columns.{role} names {name!r}, but no log has that column.",
        )
    for kind in settings.feedback:
        is_named = "event" in roles or any(source.event == kind.name for source in sources)
        require(
            f"feedback:{kind.name}" in roles or "feedback" in roles or (is_named and not kind.column),
            f"No log has a column {kind.column or kind.name!r} for the feedback "
            f"{kind.name!r}. Check logs.feedback.",
        )


def _keep_bad_lines(database: Database, reader: Reader) -> None:
    bad_lines = {
        "origin": pa.array(reader.bad_lines.keys(), pa.int64()),
        "reason": pa.array([reason for reason, _ in reader.bad_lines.values()], pa.string()),
        "value": pa.array([text for _, text in reader.bad_lines.values()], pa.string()),
    }
    database.connection.from_arrow(pa.table(bad_lines)).insert_into("dropped")
