"""The `[retraining]` settings: what scheduled runs do."""

from dataclasses import dataclass

from caserec.errors import require


@dataclass(frozen=True)
class RetrainingSettings:
    full_every_days: float = 14  # of log time; runs in between start from the champion's weights

    def __post_init__(self) -> None:
        require(self.full_every_days >= 0, "full_every_days cannot be negative")
