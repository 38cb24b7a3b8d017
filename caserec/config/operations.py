"""The `[operations]` settings: when `status` calls a champion stale, and what `expire` keeps."""

from dataclasses import dataclass

from caserec.errors import require


@dataclass(frozen=True)
class OperationsSettings:
    """All by the wall clock."""

    stale_after_hours: float = 48  # with neither a new champion nor a refresh
    retrain_within_days: float = 30  # refreshes alone do not keep weights fresh
    keep_days: float = 14

    def __post_init__(self) -> None:
        require(self.stale_after_hours > 0, "stale_after_hours must be above 0")
        require(self.retrain_within_days > 0, "retrain_within_days must be above 0")
        require(self.keep_days >= 0, "keep_days cannot be negative")
