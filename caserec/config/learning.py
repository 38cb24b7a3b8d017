"""Settings of the models, their training, augmentation and evaluation."""

from dataclasses import dataclass
from typing import Literal

from caserec.errors import require

TokeniserName = Literal["impression", "click", "decision", "state-action"]
OptimiserName = Literal["muon", "adamw"]
NetworkName = Literal["transformer", "gru4rec", "bert4rec", "core", "fearec", "sqn"]


def require_positive(settings: object, *names: str) -> None:
    for name in names:
        require(getattr(settings, name) > 0, f"{name} must be above 0")


@dataclass(frozen=True)
class Architecture:
    """What it takes to rebuild a network around its weights. Stored with every model."""

    network: NetworkName = "transformer"
    tokeniser: TokeniserName = "impression"
    steps: int = 100  # T: positions in a window; the first comes before any of its impressions
    state_length: int = 10  # L: impressions that the state encoder reads
    state_encoder: Literal["gru", "mean"] = "gru"  # mean is the paper's No-Enc
    earlier_clicks: int = 50  # clicks from before the window, averaged into its first token
    width: int = 64  # d
    layers: int = 2
    heads: int = 2
    dropout: float = 0.1
    reads_skips: bool = True  # or else histories hold only their clicks
    reads_context: bool = True  # item trends, item features and time gaps
    tied: bool = True  # score items with their input vectors

    @property
    def clicks_only(self) -> bool:
        return self.tokeniser == "click" or not self.reads_skips

    @property
    def has_state_encoder(self) -> bool:
        return self.tokeniser in ("decision", "state-action")

    def __post_init__(self) -> None:
        require_positive(self, "state_length", "width", "layers", "heads")
        require(self.steps >= 2, "steps must be at least 2")
        require(self.earlier_clicks >= 0, "earlier_clicks cannot be negative")
        require(self.width % self.heads == 0, "width must be a multiple of heads")
        require(0 <= self.dropout < 1, "dropout must be at least 0 and under 1")


@dataclass(frozen=True)
class ModelSettings(Architecture):
    """An architecture and the recipe that trains it."""

    epochs: int = 6
    patience: int = 2  # epochs without a better validation score before training stops
    optimiser: OptimiserName = "muon"  # of the transformer's matrices; AdamW has the other weights
    learning_rate: float = 0.003
    weight_decay: float = 0.1
    batch_impressions: int = 4096  # at most: small logs get smaller batches
    negatives: int = 1024  # a catalogue no larger than this gets the full softmax
    click_loss: float = 1.0  # which item is clicked next
    exposure_loss: float = 1.0  # which item is shown next
    response_loss: float = 1.0  # whether a shown item is clicked
    relabel: bool = False  # every position predicts the next click (eq. 13), not just the one before it
    max_history: int | None = None  # train on each user's last impressions only
    id_dropout: float = 0.05  # share of items that a batch treats as new
    rare_impressions: float = 15  # an item shown this often is treated as new half the time
    spectral_start: bool = True  # start item vectors from a factorisation of the histories

    @property
    def losses(self) -> tuple[float, float, float]:
        return self.click_loss, self.exposure_loss, self.response_loss

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_defaults("network")
        require_positive(self, "epochs", "patience", "learning_rate", "batch_impressions", "negatives")
        require(min(self.losses) >= 0 < max(self.losses), "no loss can be negative, and one must be above 0")
        for name in ("weight_decay", "rare_impressions"):
            require(getattr(self, name) >= 0, f"{name} cannot be negative")
        require(self.max_history is None or self.max_history > 1, "max_history must be at least 2")
        require(0 <= self.id_dropout < 1, "id_dropout must be at least 0 and under 1")

    def _require_defaults(self, *names: str) -> None:
        for name in names:
            default = getattr(type(self), name)
            require(getattr(self, name) == default, f"{name} is part of this model, and must stay {default}")


@dataclass(frozen=True)
class AugmentationSettings:
    strategy: Literal["self-improving", "random", "none"] = "random"
    ratio: float = 0.5  # δ: counterfactual sequences per logged window
    length: int = 10  # h: counterfactual impressions in a sequence
    rounds: int = 2  # at most: the first round that does not improve validation is the last
    shards: int = 2
    noise: float = 1.0  # Self-Improving's perturbation, relative to the item vector's own length
    soft_labels: bool = True  # weigh each impression by its chance of a click, not by the drawn click

    def __post_init__(self) -> None:
        require_positive(self, "ratio", "length", "rounds", "shards", "noise")


@dataclass(frozen=True)
class EvaluationSettings:
    hide_seen: Literal["auto", "shown", "clicked", "nothing"] = "auto"
    snapshot_minutes: int = 60  # how often trends are refreshed in production
    max_cases: int = 100_000

    def __post_init__(self) -> None:
        require_positive(self, "snapshot_minutes", "max_cases")
