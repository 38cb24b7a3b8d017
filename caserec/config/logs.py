"""The `[logs]` settings: how files become cleaned, split impressions."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LogSettings:
    split: Literal["auto", "user"] = "auto"  # auto: by time where the log has it

    @property
    def rewards(self) -> dict[str, float]:
        """The feedback vocabulary in code order: skip is 0 and click is 1."""
        return {"skip": 0.0, "click": 1.0}
