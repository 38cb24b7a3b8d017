"""Settings of the recommender that learns by interaction."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ImrlSettings:
    seeds: int = 5


QUICK_IMRL: dict[str, Any] = {}
