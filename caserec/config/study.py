"""Settings of the study that compares every model."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class StudySettings:
    seeds: int = 5


QUICK_STUDY: dict[str, Any] = {}
