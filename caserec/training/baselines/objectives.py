"""The objective that each kind of settings asks for."""

from caserec.config import baselines
from caserec.config.learning import ModelSettings
from caserec.training.baselines.bert4rec import Cloze
from caserec.training.baselines.dro import RobustToExposure
from caserec.training.baselines.fearec import Contrastive
from caserec.training.baselines.ips import InversePropensity
from caserec.training.baselines.relmf import PointwiseRelevance
from caserec.training.baselines.sqn import DoubleQ
from caserec.training.losses import Objective

_OBJECTIVES: dict[type[ModelSettings], type[Objective]] = {
    baselines.Bert4RecSettings: Cloze,
    baselines.FeaRecSettings: Contrastive,
    baselines.IpsSettings: InversePropensity,
    baselines.RelMfSettings: PointwiseRelevance,
    baselines.DroSettings: RobustToExposure,
    baselines.SqnSettings: DoubleQ,
}


def objective_for(settings: ModelSettings) -> type[Objective]:
    return _OBJECTIVES.get(type(settings), Objective)
