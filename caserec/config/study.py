"""The `[study]` settings: which models and experiments a study runs, and how often."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from caserec.config.learning import require_positive
from caserec.errors import require

ExperimentName = Literal["clicks-only", "random-exposure", "ratios", "ablations"]
PAPER_TABLES = ("recommender", "simulator", "augmentation")


@dataclass(frozen=True)
class StudySettings:
    models: tuple[str, ...] | None = None  # by default, every one that the logs allow
    experiments: tuple[ExperimentName, ...] = get_args(ExperimentName)  # beside Table 1 and Figure 3
    seeds: int = 5
    trials: int = 10  # for each model; the first is its settings as they are given
    ratios: tuple[float, ...] = (0.2, 0.5, 1.0, 2.0, 5.0, 10.0)  # δ, for Figure 4
    paper: dict[str, Any] = field(default_factory=dict)  # departures from the preset, for caserec-r and -s

    def __post_init__(self) -> None:
        require_positive(self, "seeds", "trials")
        require(self.models != (), "study.models cannot be empty")
        require(self.ratios and min(self.ratios) > 0, "study.ratios must be numbers above 0")
        require(set(self.paper) <= set(PAPER_TABLES), f"study.paper takes only {', '.join(PAPER_TABLES)}")


_QUICK_PAPER = {
    "width": 32,
    "layers": 1,
    "heads": 2,
    "steps": 12,
    "state_length": 5,
    "epochs": 3,
    "negatives": 256,
}
QUICK_STUDY: dict[str, Any] = {
    "seeds": 1,
    "trials": 2,
    "ratios": (0.2, 0.5),
    "paper": {
        "recommender": _QUICK_PAPER,
        "simulator": _QUICK_PAPER,
        "augmentation": {"rounds": 1, "length": 5},
    },
}
