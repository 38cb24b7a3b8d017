"""Chooses the cut-offs between training, validation and test."""

from typing import Any

from caserec.logs.database import Database

PARTS = ("train", "validation", "test")
_CLICKS_TO_JUDGE_A_CHAMPION = 20


def split(database: Database, *, by_time: bool, trained_until: int | None) -> dict[str, Any]:
    """Leaves the view `split_impressions`, and returns the profile's `split`."""
    if not by_time:
        return _apply(database, None, None) | {"by": "user", "after_champion": False}
    counts = database.row("split/timeline", trained_until=trained_until)
    total, known = counts["logged"], counts["known_to_champion"]
    ordinary = _time_at(database, total * 8 // 10), _time_at(database, total * 9 // 10)
    if trained_until is not None and known < total:
        later = ordinary
        if ordinary[0] <= trained_until:
            later = _time_at(database, known), _time_at(database, (known + total) // 2)
        result = _apply(database, *later)
        if min(result["validation"]["clicks"], result["test"]["clicks"]) >= _CLICKS_TO_JUDGE_A_CHAMPION:
            return result | {"by": "time", "after_champion": True}
    return _apply(database, *ordinary) | {"by": "time", "after_champion": False}


def _time_at(database: Database, rank: int) -> int:
    return database.row("split/time_at_rank", rank=rank)["time"]


def _apply(database: Database, validation_from: int | None, test_from: int | None) -> dict[str, Any]:
    cuts = {"validation_from": validation_from, "test_from": test_from}
    return cuts | dict(zip(PARTS, database.rows("split/parts", **cuts), strict=True))
