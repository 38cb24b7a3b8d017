"""What a run settles before it trains, and every later step needs to know."""

from dataclasses import asdict, dataclass
from typing import Any

from caserec.config import Settings
from caserec.config.load import resolve_settings


@dataclass(frozen=True)
class Plan:
    settings: Settings
    run_id: str  # of the parent MLflow run
    champion: str | None  # the version that this run is judged against
    timed: bool

    @property
    def baselines(self) -> list[str]:
        return ["sasrec", "popularity", *(["trending"] if self.timed else [])]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Plan":
        return cls(**values | {"settings": resolve_settings(values["settings"])})
