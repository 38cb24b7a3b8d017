"""The `[schedule]` and `[compute]` settings: when a run starts, and where its steps run."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from caserec.config.learning import require_positive
from caserec.errors import CaserecError, require


@dataclass(frozen=True)
class ScheduleSettings:
    cron: str | None = None  # when to retrain
    refresh_cron: str | None = None  # when `caserec schedule` refreshes the champion's snapshot
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        require(
            self.timezone == "UTC" or self.timezone in available_timezones(),
            f"schedule.timezone must be a name such as Europe/Paris, not {self.timezone!r}",
        )
        for name in ("cron", "refresh_cron"):
            if (cron := getattr(self, name)) is not None:
                self._check(f"schedule.{name} = {cron!r}", cron)

    def times_after(self, cron: str, moment: datetime) -> Iterator[datetime]:
        from cronsim import CronSim

        zone = UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)
        return CronSim(cron, moment.astimezone(zone))

    def _check(self, setting: str, cron: str) -> None:
        from cronsim import CronSimError

        require(
            len(cron.split()) == 5,
            f"{setting} needs five fields (minute, hour, day, month, weekday), such as '0 3 * * *'",
        )
        try:
            require(next(self.times_after(cron, datetime.now(UTC)), None), f"{setting} is never due")
        except CronSimError as error:
            raise CaserecError(f"{setting}: {str(error).lower()}") from None


@dataclass(frozen=True)
class ComputeSettings:
    backend: Literal["local", "kubernetes", "batch"] = "local"
    image: str | None = None
    gpu_image: str | None = None  # for the training steps; by default `image`
    gpus: int = 1  # for each training step
    cpus: int = 4
    memory_gb: float = 16
    retries: int = 2
    timeout_hours: float = 12  # for a step in a container, or a command that `caserec schedule` starts

    def __post_init__(self) -> None:
        require(self.backend == "local" or self.image, f"compute.backend = {self.backend!r} needs an image")
        require_positive(self, "cpus", "memory_gb")
        require(self.gpus >= 0, "gpus cannot be negative")
        require(0 <= self.retries <= 4, "retries must be from 0 to 4, which is Metaflow's limit")
        require(self.timeout_hours * 60 >= 1, "timeout_hours must be at least a minute")
