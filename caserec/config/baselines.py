"""Settings of the baselines. Each network starts from SASRec's recipe and lists where it departs."""

from dataclasses import dataclass

from caserec.config.learning import ModelSettings, NetworkName, OptimiserName, TokeniserName, require_positive
from caserec.errors import require


@dataclass(frozen=True)
class SasRecSettings(ModelSettings):
    tokeniser: TokeniserName = "click"
    reads_skips: bool = False
    reads_context: bool = False
    steps: int = 51
    earlier_clicks: int = 0
    batch_impressions: int = 2048
    negatives: int = 8192
    exposure_loss: float = 0
    response_loss: float = 0
    id_dropout: float = 0
    rare_impressions: float = 10


@dataclass(frozen=True)
class _PublishedSettings(SasRecSettings):
    """A method whose own code knows one kind of input and one head. Each was published with Adam."""

    optimiser: OptimiserName = "adamw"
    epochs: int = 12
    dropout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_defaults(
            "tokeniser", "reads_skips", "reads_context", "exposure_loss", "response_loss", "relabel"
        )


@dataclass(frozen=True)
class Gru4RecSettings(_PublishedSettings):
    network: NetworkName = "gru4rec"
    layers: int = 1


@dataclass(frozen=True)
class Bert4RecSettings(_PublishedSettings):
    network: NetworkName = "bert4rec"
    dropout: float = 0.1
    epochs: int = 30  # each predicts only the masked clicks
    patience: int = 4
    mask_share: float = 0.4  # of the slates in a window

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.mask_share < 1, "mask_share must be above 0 and under 1")


@dataclass(frozen=True)
class CoreSettings(_PublishedSettings):
    network: NetworkName = "core"


@dataclass(frozen=True)
class FeaRecSettings(_PublishedSettings):
    network: NetworkName = "fearec"
    contrastive_loss: float = 0.1
    frequency_loss: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(min(self.contrastive_loss, self.frequency_loss) >= 0, "no loss can be negative")


@dataclass(frozen=True)
class IpsSettings(_PublishedSettings):
    propensity_power: float = 0.5  # η: a propensity is the item's impressions to this power

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.propensity_power <= 1, "propensity_power must be between 0 and 1")


@dataclass(frozen=True)
class RelMfSettings(IpsSettings):
    negatives: int = 2048


@dataclass(frozen=True)
class DroSettings(_PublishedSettings):
    robust_loss: float = 0.1  # a

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.robust_loss >= 0, "robust_loss cannot be negative")


@dataclass(frozen=True)
class DtSettings(_PublishedSettings):
    tokeniser: TokeniserName = "decision"
    steps: int = 20


@dataclass(frozen=True)
class SqnSettings(_PublishedSettings):
    network: NetworkName = "sqn"
    q_loss: float = 1.0
    discount: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.q_loss >= 0, "q_loss cannot be negative")
        require(0 <= self.discount < 1, "discount must be at least 0 and under 1")


@dataclass(frozen=True)
class EaseSettings:
    regularisation: float = 500  # λ
    max_items: int = 8000  # the most clicked; memory grows with its square, and time with its cube
    last_clicks: int = 50  # of a request's history

    def __post_init__(self) -> None:
        require_positive(self, "regularisation", "max_items", "last_clicks")
