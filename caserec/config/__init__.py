"""Typed settings. They are plain dataclasses, so that training needs no validation library."""

from dataclasses import dataclass, field
from typing import Literal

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


@dataclass(frozen=True)
class Settings:
    preset: Literal["quick", "default", "paper"] = "default"
    seed: int = 0
    inputs: Inputs = field(default_factory=Inputs)
    logs: LogSettings = field(default_factory=LogSettings)
    recommender: ModelSettings = field(default_factory=ModelSettings)
    simulator: ModelSettings = field(
        default_factory=lambda: ModelSettings(
            click_loss=0, exposure_loss=0.3, negatives=256, epochs=6, patience=1
        )
    )
    sasrec: ModelSettings = field(
        default_factory=lambda: ModelSettings(
            tokeniser="click",
            reads_context=False,
            exposure_loss=0,
            response_loss=0,
            id_dropout=0,
            rare_impressions=10,
            negatives=8192,
            earlier_clicks=0,
            steps=51,
            batch_impressions=2048,
        )
    )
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

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**31, "seed must be between 0 and 2147483647")
        require(self.simulator.response_loss > 0, "the simulator's response_loss must be above 0")
        require(
            self.simulator.tokeniser in ("impression", "state-action"),
            "simulator.tokeniser must be impression or state-action",
        )
        for name in ("recommender", "sasrec"):
            model = getattr(self, name)
            require(model.click_loss > 0, f"{name}.click_loss must be above 0")
            require(model.tokeniser != "state-action", f"{name}.tokeniser: state-action is the simulator's")
