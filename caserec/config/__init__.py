"""Typed settings. They are plain dataclasses, so that training needs no validation library."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from caserec.config import baselines
from caserec.config.deployment import ComputeSettings, ScheduleSettings
from caserec.config.imrl import ImrlSettings
from caserec.config.inputs import Inputs
from caserec.config.learning import AugmentationSettings, EvaluationSettings, ModelSettings
from caserec.config.logs import LogSettings
from caserec.config.operations import OperationsSettings
from caserec.config.registry import RegistrySettings
from caserec.config.retraining import RetrainingSettings
from caserec.config.study import StudySettings
from caserec.errors import require

NEURAL_BASELINES = ("gru4rec", "sasrec", "bert4rec", "core", "fearec", "ips", "relmf", "dro", "dt", "sqn")
BASELINES = (*NEURAL_BASELINES, "popularity", "trending", "ease")


@dataclass(frozen=True)
class Settings:
    preset: Literal["quick", "default", "paper"] = "default"
    seed: int = 0
    model: str = "caserec"  # or the baseline that a run is to register
    inputs: Inputs = field(default_factory=Inputs)
    logs: LogSettings = field(default_factory=LogSettings)
    recommender: ModelSettings = field(default_factory=ModelSettings)
    simulator: ModelSettings = field(
        default_factory=lambda: ModelSettings(
            click_loss=0, exposure_loss=0.3, negatives=256, epochs=4, patience=1
        )
    )
    gru4rec: baselines.Gru4RecSettings = field(default_factory=baselines.Gru4RecSettings)
    sasrec: baselines.SasRecSettings = field(default_factory=baselines.SasRecSettings)
    bert4rec: baselines.Bert4RecSettings = field(default_factory=baselines.Bert4RecSettings)
    core: baselines.CoreSettings = field(default_factory=baselines.CoreSettings)
    fearec: baselines.FeaRecSettings = field(default_factory=baselines.FeaRecSettings)
    ips: baselines.IpsSettings = field(default_factory=baselines.IpsSettings)
    relmf: baselines.RelMfSettings = field(default_factory=baselines.RelMfSettings)
    dro: baselines.DroSettings = field(default_factory=baselines.DroSettings)
    dt: baselines.DtSettings = field(default_factory=baselines.DtSettings)
    sqn: baselines.SqnSettings = field(default_factory=baselines.SqnSettings)
    ease: baselines.EaseSettings = field(default_factory=baselines.EaseSettings)
    augmentation: AugmentationSettings = field(default_factory=AugmentationSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    registry: RegistrySettings = field(default_factory=RegistrySettings)
    operations: OperationsSettings = field(default_factory=OperationsSettings)
    retraining: RetrainingSettings = field(default_factory=RetrainingSettings)
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    compute: ComputeSettings = field(default_factory=ComputeSettings)
    study: StudySettings = field(default_factory=StudySettings)
    imrl: ImrlSettings = field(default_factory=ImrlSettings)

    @property
    def is_demo(self) -> bool:
        return not self.inputs.log_paths

    @property
    def model_name(self) -> str:
        """Trying the demo can never replace a real champion."""
        return f"{self.registry.model}-demo" if self.is_demo else self.registry.model

    def recipe(self, model: str) -> ModelSettings:
        """The table of a neural baseline, or the recommender's for caserec."""
        return getattr(self, model) if model in NEURAL_BASELINES else self.recommender

    def in_use(self) -> dict[str, Any]:
        """As plain values, less the tables of baselines that the main flow will not train."""
        unused = set(BASELINES) - {"sasrec", self.model}
        return {name: values for name, values in asdict(self).items() if name not in unused}

    def __post_init__(self) -> None:
        models = ("caserec", *BASELINES)
        require(self.model in models, f"model must be one of {', '.join(models)}, not {self.model!r}")
        require(0 <= self.seed < 2**31, "seed must be between 0 and 2147483647")
        require(self.simulator.response_loss > 0, "the simulator's response_loss must be above 0")
        require(
            self.simulator.tokeniser in ("impression", "state-action"),
            "simulator.tokeniser must be impression or state-action",
        )
        for name in ("recommender", *NEURAL_BASELINES):
            model = getattr(self, name)
            require(model.click_loss > 0, f"{name}.click_loss must be above 0")
            require(model.tokeniser != "state-action", f"{name}.tokeniser: state-action is the simulator's")
