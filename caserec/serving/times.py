"""Instants, which are microseconds in UTC, to and from what people type and read."""

import time
from datetime import UTC, datetime, timedelta

from caserec.errors import CaserecError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONELESS_EPOCH = _EPOCH.replace(tzinfo=None)
_MICROSECOND = timedelta(microseconds=1)


def instant(moment: datetime) -> int:
    """With no zone it is UTC."""
    return (moment - (_EPOCH if moment.tzinfo else _ZONELESS_EPOCH)) // _MICROSECOND


def parse_time(text: str) -> int:
    try:
        return instant(datetime.fromisoformat(text))
    except ValueError:
        raise CaserecError(f"now: {text!r} is not an ISO time such as 2025-03-01T12:00:00") from None


def format_time(microseconds: int) -> str:
    return (_EPOCH + microseconds * _MICROSECOND).strftime("%Y-%m-%dT%H:%M:%SZ")


def wall_clock() -> int:
    return time.time_ns() // 1000
