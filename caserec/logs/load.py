"""Reads every source, whatever its shape, into the one table `events`."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import duckdb
import pyarrow as pa

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError, require
from caserec.logs.columns import feedback_column, missing_column, plain
from caserec.logs.database import Database, first_line, quoted
from caserec.logs.reader import Reader
from caserec.logs.sources import Source, open_sources

ROW_PER_IMPRESSION, ROW_PER_SLATE, EVENT_STREAM = "impressions", "slates", "events"
_ROLES = ("user", "item", "clicked", "time", "click_time", "slate", "event", "random", "earlier")


def load_events(
    database: Database, reader: Reader, random_paths: Collection[str], settings: LogSettings
) -> list[dict[str, Any]]:
    """Returns how each group of files was read."""
    database.run("read/tables")
    database.set(
        impression_events=list(settings.impression_events),
        click_events=list(settings.click_events),
        kinds=[kind.name for kind in settings.feedback],
    )
    readings, flagless = [], []
    for source in open_sources(database, reader, random_paths, settings):
        try:
            readings.append(_load(database, source, settings))
        except duckdb.OutOfMemoryException:
            raise
        except duckdb.Error as error:
            raise reader.failure or CaserecError(f"Cannot read {source.where}: {first_line(error)}") from None
        if readings[-1]["shape"] == EVENT_STREAM and "event" not in source.mapping:
            flagless.append(source)
    require(readings, "None of the log files can be read.")
    has_click_files = any(source.event in settings.click_events for source in flagless)
    if flagless and not has_click_files and len(flagless) == len(readings):
        raise CaserecError(missing_column("clicked", flagless[0].header, flagless[0].where))
    for source in flagless:
        require(has_click_files or source.event, missing_column("clicked", source.header, source.where))
    _require_named_columns(readings, settings)
    _keep_bad_lines(database, reader)
    return readings


def _load(database: Database, source: Source, settings: LogSettings) -> dict[str, Any]:
    mapping = dict(source.mapping)
    if source.event in settings.click_events and "time" not in mapping and "click_time" in mapping:
        mapping["time"] = mapping.pop("click_time")
    for kind in settings.feedback:
        if column := feedback_column(kind, source.header, source.where):
            mapping[f"feedback:{kind.name}"] = column
    types = database.types("shaped")
    if types.get(mapping.get("item", ""), "").endswith("]"):
        mapping["items"] = mapping.pop("item")
    has_outcome = bool({"clicked", "click_time"} & set(mapping))
    cells = {role: quoted(column) for role, column in mapping.items()}
    if "_earlier" in types:
        cells["earlier"] = "_earlier"
    if not has_outcome and "event" not in mapping:
        database.set(file_event=source.event or settings.impression_events[0])
        cells["event"] = "getvariable('file_event')"
    table = "shaped"
    if "items" in mapping:
        table, cells = "slate_items", _explode_slates(database, cells)
    names_feedback = any(plain(name) == "feedback" for name in types)
    selected = [f"{cells.get(role, 'NULL::VARCHAR')} AS {quoted(role)}" for role in _ROLES]
    selected += [*_feedback_cells(database, cells, names_feedback, settings), "_origin AS origin"]
    selected.append(f"{'_problem' if 'items' in mapping else 'NULL::VARCHAR'} AS slate_problem")
    database.view("mapped", f"SELECT {', '.join(selected)} FROM {table}")
    database.run(
        "read/events",
        all_random=source.random,
        has_flag="clicked" in mapping,
        has_event="event" in cells,
    )
    shape = EVENT_STREAM if not has_outcome else ROW_PER_SLATE if "items" in mapping else ROW_PER_IMPRESSION
    return {
        "format": source.format or shape,
        "shape": shape,
        "example": source.where,
        "files": source.files,
        "columns": mapping,
    }


def _explode_slates(database: Database, cells: dict[str, str]) -> dict[str, str]:
    """Makes `slate_items`, a row per item, and returns where each role is in it."""
    database.connection.execute("CREATE OR REPLACE TABLE slate_rows AS FROM shaped")
    outcomes = [role for role in cells if role == "clicked" or role.startswith("feedback:")]
    lists = {role: list_expression(database, "slate_rows", cells[role]) for role in ["items", *outcomes]}
    per_item, problem = {"item": "_item"}, "NULL::VARCHAR"
    for role in outcomes:
        database.view(
            "listed", f"SELECT {lists['items']} AS items, {lists[role]} AS outcomes FROM slate_rows"
        )
        if database.row("read/outcome_lists")["parallel"]:
            per_item[role] = f"_outcomes[{outcomes.index(role) + 1}][_position]"
            fault = (
                f"CASE WHEN len({lists[role]}) <> len({lists['items']}) THEN 'lists of unequal length' END"
            )
        else:
            per_item[role] = f"list_contains(_outcomes[{outcomes.index(role) + 1}], _item)"
            fault = f"CASE WHEN NOT list_has_all({lists['items']}, {lists[role]}) THEN 'clicked item is not in the slate' END"
        if role == "clicked":
            problem = fault
    selected = f"{lists['items']} AS _items, [{', '.join(lists[role] for role in outcomes)}] AS _outcomes"
    database.view("slate_lists", f"SELECT *, {selected}, {problem} AS _fault FROM slate_rows")
    database.run("read/slate_items")
    return cells | per_item


def list_expression(database: Database, table: str, column: str, *, spaces_separate: bool = True) -> str:
    """SQL for a column as a list of text. The whole column decides the separator, not each cell."""
    if database.value(f"SELECT any_value(typeof({column})) LIKE '%]' FROM {table}"):
        return f"coalesce(list_transform({column}, lambda cell: as_text(cell)), [])"
    database.view("cells", f"SELECT {column}::VARCHAR AS cell FROM {table}")
    separator = database.row("read/list_separator")["separator"] or (" " if spaces_separate else ",")
    return f"as_list({column}::VARCHAR, '{separator}')"


def _feedback_cells(
    database: Database, cells: dict[str, str], names_feedback: bool, settings: LogSettings
) -> list[str]:
    """SQL for the last listed kind that a row's columns show, and for a cell that cannot be read."""
    codes, unreadable = ["0"], ["NULL::VARCHAR"]
    for code, kind in enumerate(settings.feedback, 2):
        if cell := cells.get(f"feedback:{kind.name}"):
            database.set(**{f"at_least_{code}": kind.at_least})
            applies = f"as_flag({cell})"
            if kind.at_least is not None:
                applies = f"as_number({cell}) >= getvariable('at_least_{code}')"
            codes.append(f"CASE WHEN {applies} THEN {code} END")
            unreadable.append(f"CASE WHEN ({applies}) IS NULL THEN as_text({cell}) END")
    if names_feedback and len(codes) == 1:
        codes.append("kind_code(feedback)")
    return [f"greatest({', '.join(codes)}) AS kind", f"coalesce({', '.join(unreadable)}) AS unreadable_kind"]


def _require_named_columns(readings: list[dict[str, Any]], settings: LogSettings) -> None:
    used = {plain(column) for reading in readings for column in reading["columns"].values()}
    named = {f"logs.columns.{role}": name for role, name in asdict(settings.columns).items()}
    named |= {f"logs.feedback {kind.name}": kind.column for kind in settings.feedback}
    for setting, name in named.items():
        require(
            not name or plain(name) in used, f"{setting} names {name!r}, but no log file has that column."
        )


def _keep_bad_lines(database: Database, reader: Reader) -> None:
    reasons = [reason for reason, _ in reader.bad_lines.values()]
    bad_lines = {
        "origin": pa.array(reader.bad_lines.keys(), pa.int64()),
        "reason": pa.array(reasons, pa.string()),
        "value": pa.array([text for _, text in reader.bad_lines.values()], pa.string()),
    }
    database.connection.from_arrow(pa.table(bad_lines)).insert_into("dropped")
