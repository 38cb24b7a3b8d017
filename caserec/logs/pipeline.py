"""Ingest from end to end: files, events, impressions, split, Arrow and the profile."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError, require
from caserec.logs.clean import Cleaned, clean, write_dropped
from caserec.logs.database import Database, scratch_database
from caserec.logs.files import find_files
from caserec.logs.limits import MAX_SLATE_SIZE
from caserec.logs.load import EVENT_STREAM, load_events
from caserec.logs.output import write_arrow, write_parquet
from caserec.logs.reader import Reader
from caserec.logs.split import PARTS, split

_CLICKS_IN_EACH_PART = 5


def ingest(
    logs: Sequence[str],
    folder: Path,
    settings: LogSettings,
    *,
    random_logs: Sequence[str] = (),
    seed: int = 0,
    trained_until: int | None = None,
    for_training: bool = True,
    rows_file: Path | None = None,
    dropped_file: Path | None = None,
) -> dict[str, Any]:
    """Writes impressions.arrow, users.arrow, items.arrow, profile.json and any rejects.csv into `folder`.

    Returns the profile. `rows_file` (Parquet) and `dropped_file` (CSV) are for people to look at.
    """
    require(logs, "No log files were given.")
    files = [file for file in find_files([*logs, *random_logs]) if file.may_hold(*settings.days)]
    require(files, "No partition of the logs lies from logs.since to logs.until.")
    random_paths = {file.path for file in find_files(random_logs)}
    for output in filter(None, (rows_file, dropped_file)):
        require(output.parent.is_dir(), f"Cannot write {output}: there is no such folder.")
        is_input = any(Path(file.path).resolve() == output.resolve() for file in files)
        require(not is_input, f"{output} is one of the logs. Write it somewhere else.")
    with scratch_database(settings) as database:
        folder.mkdir(parents=True, exist_ok=True)
        reader = Reader(files, settings)
        sources = load_events(database, reader, random_paths, settings)
        is_stream = any(source["shape"] == EVENT_STREAM for source in sources)
        rejects_file = dropped_file or folder / "rejects.csv"
        cleaned = clean(database, reader, rejects_file, settings, is_stream=is_stream, seed=seed)
        profile: dict[str, Any] = {
            "format": "+".join(sorted({source["format"] for source in sources})),
            "sources": sources,
        }
        profile |= _measure(database, cleaned, settings)
        by_time = cleaned.timed and settings.split == "auto" and profile["random"] < profile["impressions"]
        profile["split"] = split(database, by_time=by_time, trained_until=trained_until)
        profile["training_refusal"] = _training_refusal(profile, cleaned)
        if for_training and profile["training_refusal"]:
            raise CaserecError(profile["training_refusal"])
        profile["fingerprint"] = write_arrow(database, folder, profile["impressions"], cleaned)
        if rows_file:
            write_parquet(database, rows_file)
        if dropped_file:
            write_dropped(database, dropped_file, only_rejected=False)
    (folder / "profile.json").write_text(json.dumps(profile, indent=2), "utf-8")
    return profile


def _measure(database: Database, cleaned: Cleaned, settings: LogSettings) -> dict[str, Any]:
    counts = database.row("profile/counts", feedback_names=list(settings.rewards))
    largest = counts["slates"]["largest"]
    require(
        largest <= MAX_SLATE_SIZE,
        f"One user has {largest:,} impressions with the same time or slate ID; "
        f"the limit is {MAX_SLATE_SIZE:,}. Check logs.columns.time and logs.columns.slate.",
    )
    dropped = database.rows("profile/dropped")
    return counts | {
        "feedback": dict.fromkeys(settings.rewards, 0) | dict(counts["feedback"]),
        "first_time": cleaned.first_time,
        "last_time": cleaned.last_time,
        "duplicates": sum(reason["rows"] for reason in dropped if reason["reason"] == "duplicate"),
        "rejected": sum(reason["rows"] for reason in dropped if reason["rejected"]),
        "dropped": dropped,
    }


def _training_refusal(profile: dict[str, Any], cleaned: Cleaned) -> str | None:
    parts = [profile["split"][part] for part in PARTS]
    impressions, clicks = (sum(part[count] for part in parts) for count in ("impressions", "clicks"))
    if not impressions:
        return "Every impression is randomly exposed, and those are never trained on. Add the ordinary logs."
    if cleaned.unmatched_click_share > 0.5:
        return (
            f"{cleaned.unmatched_click_share:.0%} of clicks follow no impression of that item to that user. "
            "Check the IDs and time zones, raise logs.attribution_minutes, or leave them out with logs.query."
        )
    if not clicks:
        return "The log has no clicks, so there is nothing to learn. Check logs.columns.clicked."
    if clicks == impressions:
        return "The log has only clicks. caserec also needs what was shown and not clicked."
    train, validation, test = (part["clicks"] for part in parts)
    if min(train, validation, test) < _CLICKS_IN_EACH_PART:
        by = profile["split"]["by"]
        return (
            f"The log is too small to split by {by}: training, validation and test would hold {train}, "
            f"{validation} and {test} clicks, and each needs {_CLICKS_IN_EACH_PART}. Add more logs"
            + (', or try logs.split = "user".' if by == "time" else ".")
        )
    return None
