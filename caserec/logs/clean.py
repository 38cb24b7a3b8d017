"""From `events` to `impressions`: dates, rejects, attribution, slates, order and duplicates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError, require
from caserec.logs.database import Database
from caserec.logs.limits import MAX_ITEMS
from caserec.logs.reader import HALF_WRITTEN, Reader

_A_FEW_ROWS = 5  # never too many, however small the log
_ADVICE = {
    "unreadable time": "If that is a time, set logs.time_format to s, ms, us, ns or a strptime pattern.",
    "unreadable click flag": "A flag is 0 or 1, true or false, yes or no; logs.query can convert others.",
    "undecodable ID": "Set logs.encoding.",
    "nested ID": "Map a list to logs.columns.items, or pick the field out with logs.query.",
    "unreadable propensity": "A propensity is above 0 and at most 1. If the column holds something else, "
    'set logs.columns.propensity = "".',
    "unreadable feedback": "For a column of amounts, set at_least in logs.feedback.",
}


@dataclass(frozen=True)
class Cleaned:
    timed: bool
    has_feedback_time: bool
    has_propensity: bool
    first_time: int | None
    last_time: int | None
    unmatched_click_share: float


def clean(
    database: Database,
    reader: Reader,
    rejects_file: Path,
    settings: LogSettings,
    *,
    is_stream: bool,
    seed: int,
) -> Cleaned:
    names = [*(file.name for file in reader.files), "logs.query"]
    database.connection.register("files", pa.table({"number": range(len(names)), "file": names}))
    timed = _settle_times(database, settings)
    facts = database.row("clean/usable", timed=timed, since=settings.since, until=settings.until)
    _set_rejects_aside(database, reader, rejects_file, facts["rows_read"], settings)
    _require_impressions(database, facts, settings)
    database.set(first_time=facts["first_time"], last_time=facts["last_time"])

    is_stream = is_stream or facts["reactions"] > 0
    unmatched = 0.0
    if is_stream:
        window = round(settings.attribution_minutes * 60e6)
        unmatched = database.row("clean/attribute", attribution_window=window)["unmatched_click_share"]
    else:
        database.view("shown", "FROM usable")
    _number_users_and_items(database)
    _gather_slates(database, facts["impressions"])
    database.run("clean/order", seed=seed)
    late_clicks = "SELECT count(*) FROM ordered WHERE feedback > 0 AND click_time > slate_moment"
    has_feedback_time = timed and (is_stream or facts["click_times"] > 0 or database.value(late_clicks) > 0)
    has_propensity = facts["propensities"] > 0
    return Cleaned(
        timed, has_feedback_time, has_propensity, facts["first_time"], facts["last_time"], unmatched
    )


def _settle_times(database: Database, settings: LogSettings) -> bool:
    """Returns whether the log has time."""
    unread = database.value("SELECT count(*) FROM events WHERE problem = 'unreadable time'")
    if unread and not settings.time_format:
        _read_written_dates(database)
    clock = database.row("clean/clock")
    require(
        settings.time_format or not clock["may_be_hours"],
        'The times could be epochs or hours like 2024031510. Set logs.time_format to "s" or "%Y%m%d%H".',
    )
    has_window = settings.since or settings.until
    require(clock["timed"] or not has_window, "logs.since and logs.until need a log with times.")
    return clock["timed"]


def _read_written_dates(database: Database) -> None:
    dates = database.row("clean/written_dates")
    day_first, month_first = dates["only_day_first"], dates["only_month_first"]
    if dates["example"] and bool(day_first) == bool(month_first):
        raise CaserecError(
            f"{dates['example']} could be day first or month first. "
            'Set logs.time_format, such as "%d/%m/%Y %H:%M:%S" or "%m/%d/%Y %H:%M:%S".'
        )
    database.run("clean/apply_dates", day_first=day_first >= month_first)


def _set_rejects_aside(
    database: Database, reader: Reader, rejects_file: Path, rows_read: int, settings: LogSettings
) -> None:
    reasons = [reason for reason in database.rows("profile/dropped") if reason["rejected"]]
    rejects_file.unlink(missing_ok=True)
    if reasons:
        write_dropped(database, rejects_file, only_rejected=True)
    reasons = [reason for reason in reasons if reason["reason"] != HALF_WRITTEN]
    bad_rows = sum(reason["rows"] for reason in reasons)
    # A line that does not parse counts as one row, though it may have held a whole slate.
    bad_lines = sum(reason != HALF_WRITTEN for reason, _ in reader.bad_lines.values())
    share, lines_read = settings.max_rejected_share, max(sum(reader.last_lines.values()), bad_lines)
    for bad, read, unit in ((bad_rows, rows_read, "rows"), (bad_lines, lines_read, "lines")):
        if bad > max(share * read, _A_FEW_ROWS if share else 0) or 0 < bad_rows == rows_read:
            reason, example = reasons[0]["reason"], reasons[0]["examples"][0]
            advice = _ADVICE.get(reason, "Fix the rows, or raise logs.max_rejected_share.")
            raise CaserecError(
                f"{bad:,} of {read:,} {unit} are bad; the limit is {share * 100:g}%. Most often: {reason}, "
                f"as in {example['file']} line {example['line']} ({example['value']!r}). {advice}"
            )


def write_dropped(database: Database, file: Path, *, only_rejected: bool) -> None:
    rows = database.query("profile/dropped_rows", only_rejected=only_rejected).to_arrow_reader()
    with csv.CSVWriter(str(file), rows.schema) as writer:
        for batch in rows:
            writer.write(batch)


def _require_impressions(database: Database, facts: dict[str, Any], settings: LogSettings) -> None:
    if facts["impressions"]:
        return
    others = database.value(
        "SELECT list(DISTINCT value ORDER BY value)[:10] FROM dropped WHERE reason = 'other event'"
    )
    require(
        not others,
        f"No event is an impression. Put the one that is in logs.impression_events; the log has {others}. "
        'If that column holds no events, set logs.columns.event = "".',
    )
    require(
        not facts["reactions"], "The log has only clicks. caserec also needs what was shown and not clicked."
    )
    within = " from logs.since to logs.until" if settings.since or settings.until else ""
    raise CaserecError(f"The log has no rows{within}.")


def _number_users_and_items(database: Database) -> None:
    found = database.row("clean/vocabulary")
    items = found["items"]
    require(items, "Every impression is still waiting for its click. Lower logs.attribution_minutes.")
    require(
        items <= MAX_ITEMS,
        f"The log has {items:,} items; the limit is {MAX_ITEMS:,}. Check logs.columns.item.",
    )
    require(
        not found["twins"],
        f"The log has both {found['twins']}, and many such pairs: some file was saved with its IDs "
        "as floats. Export it again, or strip the .0 with logs.query.",
    )


def _gather_slates(database: Database, impressions: int) -> None:
    spread = database.row("clean/spread_slates")
    require(
        spread["rows_over_a_day"] <= impressions / 100,
        f"{spread['rows_over_a_day']:,} impressions are in slates that last over a day, so those IDs "
        'do not stand for one showing. Set logs.columns.slate to another column, or to "" for none.',
    )
    while spread["spread"] and database.run("clean/join_slates").fetchall()[0][0]:
        pass
