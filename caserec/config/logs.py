"""The `[logs]` settings: how files become cleaned, split impressions."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from caserec.errors import CaserecError, require


@dataclass(frozen=True)
class Columns:
    """The log's own name for each column. None looks for a usual name; "" says that there is none."""

    user: str | None = None
    item: str | None = None
    items: str | None = None  # a slate's list of items
    clicked: str | None = None  # a flag; for a slate, a list of flags or of the clicked items
    time: str | None = None
    click_time: str | None = None  # empty or 0 where there was no click
    slate: str | None = None
    event: str | None = None
    random: str | None = None
    propensity: str | None = None  # the chance that the slate would hold the item


@dataclass(frozen=True)
class Feedback:
    """A kind of feedback beyond a click: an event of this name, or a column."""

    name: str
    reward: float
    column: str | None = None  # default: `name` or `is_<name>`
    at_least: float | None = None  # for a column of amounts, such as watch time


@dataclass(frozen=True)
class LogSettings:
    columns: Columns = field(default_factory=Columns)
    header: tuple[str, ...] = ()  # column names for files that have none
    query: str | None = None  # SQL over the table `logs`, whose result is read instead
    encoding: str = "utf-8"  # of files with no byte-order mark
    time_format: str | None = None  # s, ms, us, ns or a strptime pattern
    timezone: str = "UTC"  # of times with no offset
    since: str | date | None = None  # the first day to read
    until: str | date | None = None  # the last day to read
    impression_events: tuple[str, ...] = ("impression", "impressions", "imp", "show", "shown", "exposure")
    click_events: tuple[str, ...] = ("click", "clicks", "clicked", "tap")
    attribution_minutes: float = 30.0
    feedback: tuple[Feedback, ...] = ()  # where several apply, the last one listed wins
    max_rejected_share: float = 0.01
    memory_gb: float = 4.0  # past this, work spills to the temporary folder
    split: Literal["auto", "user"] = "auto"  # auto: by time where the log has it

    def __post_init__(self) -> None:
        for name in ("since", "until"):
            if (day := getattr(self, name)) is not None:
                object.__setattr__(self, name, _iso_day(name, day))  # TOML has dates, but JSON has not
        first, last = self.days
        require(first <= last, "logs.since must not be after logs.until.")
        require(self.impression_events, "logs.impression_events must name at least one event.")
        require(self.attribution_minutes > 0, "logs.attribution_minutes must be above 0.")
        require(0 <= self.max_rejected_share <= 1, "logs.max_rejected_share must be from 0 to 1.")
        require(self.memory_gb >= 1, "logs.memory_gb must be at least 1.")
        require(
            len(self.rewards) == len(self.feedback) + 2 <= 64,
            "logs.feedback takes up to 62 kinds with different names, none of them skip or click.",
        )
        require(
            self.time_format in (None, "s", "ms", "us", "ns") or "%" in str(self.time_format),
            'logs.time_format must be s, ms, us, ns or a pattern such as "%d/%m/%Y %H:%M".',
        )

    @property
    def rewards(self) -> dict[str, float]:
        """The feedback vocabulary in code order: skip is 0 and click is 1."""
        return {"skip": 0.0, "click": 1.0} | {kind.name: kind.reward for kind in self.feedback}

    @property
    def days(self) -> tuple[date, date]:
        """The first and last day to read."""
        return (
            date.fromisoformat(str(self.since or date.min)),
            date.fromisoformat(str(self.until or date.max)),
        )


def _iso_day(name: str, day: str | date) -> str:
    try:
        return date.fromisoformat(str(day)).isoformat()
    except ValueError:
        raise CaserecError(f"logs.{name} must be a day such as 2024-03-01, not {day}.") from None
