"""What a run settles before it trains, and every later step needs to know."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from caserec.config import Settings
from caserec.config.load import resolve_settings


@dataclass(frozen=True)
class Plan:
    settings: Settings
    run_id: str  # of the parent MLflow run
    champion: str | None  # the version that this run is judged against
    timed: bool
    sources: str  # a digest of the input files' names, sizes and times
    fully_trained_until: int | None  # the newest row that a training from scratch has seen
    warm: bool = False  # carry on from the champion's weights
    skipped: str | None = None  # why there is nothing to do

    @property
    def baselines(self) -> list[str]:
        if self.skipped:
            return ["none"]  # Metaflow refuses an empty foreach
        usual = [*([] if self.warm else ["sasrec"]), "popularity", *(["trending"] if self.timed else [])]
        return usual if self.settings.model in ("caserec", *usual) else [self.settings.model, *usual]

    @classmethod
    def idle(cls, settings: Settings, reason: str) -> "Plan":
        return cls(settings, "", None, False, "", None, skipped=reason)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Plan":
        plan = cls(**values)
        return replace(plan, settings=resolve_settings(values["settings"]))
