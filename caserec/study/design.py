"""What a study compares: the rows of its tables, and the fits behind them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from caserec.config import BASELINES, NEURAL_BASELINES, Settings
from caserec.config.load import resolve_settings
from caserec.config.study import PAPER_TABLES
from caserec.errors import CaserecError, require
from caserec.pipeline.rounds import AUGMENTED, CONTROL

# A family is the models that share their tuning and their pretrained networks.
DEFAULT, PAPER = "caserec", "paper"
STRATEGIES = {"caserec-r": "random", "caserec-s": "self-improving"}
MODELS = (DEFAULT, *STRATEGIES, *BASELINES)

TREND, SIMULATOR, PRETRAINED, ROUNDS = "trend", "simulator", "pretrained", "rounds"
_OWN_TABLES = {TREND: (), SIMULATOR: ("simulator",), PRETRAINED: ("recommender",), ROUNDS: PAPER_TABLES}
# Any other setting counts as changing every fit.
_NOT_SHARED = {*PAPER_TABLES, *BASELINES, "preset", "model", "inputs", "study", "imrl"}
_NOT_SHARED |= {"registry", "operations", "retraining", "schedule", "compute"}

_ABLATIONS: dict[str, dict[str, Any]] = {"noenc": {"state_encoder": "mean"}, "nodes": {"relabel": False}}


def changed(settings: Settings, table: str, **values: Any) -> Settings:
    return replace(settings, **{table: replace(getattr(settings, table), **values)}) if values else settings


def table_of(family: str) -> str:
    return "recommender" if family in (DEFAULT, PAPER) else family


@dataclass(frozen=True)
class Fit:
    kind: str  # a baseline's name, or a stage of CaseRec
    settings: Settings

    @property
    def identity(self) -> dict[str, Any]:
        """Every setting that can change the result, and so no two fits that differ share a piece."""
        own = _OWN_TABLES.get(self.kind, (self.kind,))
        values = asdict(self.settings).items()
        return {"fit": self.kind} | {name: v for name, v in values if name in own or name not in _NOT_SHARED}

    @property
    def needs(self) -> list["Fit"]:
        """The fits that this one starts from."""
        networks = [table for table in _OWN_TABLES.get(self.kind, ()) if table != "augmentation"]
        kinds = [TREND] * any(getattr(self.settings, table).reads_context for table in networks)
        if self.kind == ROUNDS:
            kinds += (
                [PRETRAINED] if self.settings.augmentation.strategy == "none" else [PRETRAINED, SIMULATOR]
            )
        return [Fit(kind, self.settings) for kind in kinds]


@dataclass(frozen=True)
class Row:
    """A line of a table, under one seed."""

    name: str
    section: str  # "models", or the experiment that it is there for
    fit: Fit
    model: str | None = None  # which of the fit's; None leaves it to validation, as the main flow does
    on_random_exposure: bool = False
    labels: dict[str, Any] = field(default_factory=dict)  # where the report places it

    @property
    def clicks_only(self) -> bool:
        return self.section == "clicks-only"

    @property
    def identity(self) -> dict[str, Any]:
        return self.fit.identity | {"row": [self.model, self.clicks_only, self.on_random_exposure]}


@dataclass(frozen=True)
class Design:
    settings: Settings
    timed: bool
    tuned: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # each family's best values

    def __post_init__(self) -> None:
        for name in self.settings.study.models or ():
            require(name in MODELS, f"settings: study.models takes {', '.join(MODELS)}; not {name!r}")
        require(self.models, "Trending needs timestamps, and study.models names no other model.")
        self.family_settings(PAPER)

    @property
    def models(self) -> list[str]:
        chosen = self.settings.study.models or MODELS
        return [name for name in MODELS if name in chosen and (self.timed or name != "trending")]

    @property
    def families(self) -> list[str]:
        """The slowest first, so that it does not run alone at the end."""
        families = dict.fromkeys(PAPER if name in STRATEGIES else name for name in self.models)
        return sorted(families, key=lambda family: family != PAPER)

    def seeds(self, family: str) -> range:
        """Counting and EASE draw nothing at random."""
        count = self.settings.study.seeds if family in (DEFAULT, PAPER, *NEURAL_BASELINES) else 1
        return range(self.settings.seed, self.settings.seed + count)

    @cached_property
    def _paper(self) -> Settings:
        try:
            paper = resolve_settings({"preset": "paper"}, self.settings.study.paper)
        except CaserecError as error:
            raise CaserecError(f"study.paper {error}") from None
        return replace(self.settings, **{table: getattr(paper, table) for table in PAPER_TABLES})

    def family_settings(self, family: str) -> Settings:
        settings = self._paper if family == PAPER else self.settings
        return changed(settings, table_of(family), **self.tuned.get(family, {}))

    def trial(self, family: str, values: Mapping[str, float]) -> Fit:
        """CaseRec is tuned before augmentation, which then has no budget of its own."""
        settings = changed(self.family_settings(family), table_of(family), **values)
        return Fit(PRETRAINED if family in (DEFAULT, PAPER) else family, settings)

    def rows(self, family: str, seed: int) -> list[Row]:
        settings = replace(self.family_settings(family), seed=seed)
        if family == PAPER:
            rows = [row for name in self.models if name in STRATEGIES for row in _paper_rows(name, settings)]
        elif family == DEFAULT:
            rows = list(_both_ways(DEFAULT, Fit(ROUNDS, settings), None))
        else:
            rows = [Row(family, "models", Fit(family, settings), family)]
        experiments = settings.study.experiments
        return [
            replace(row, on_random_exposure=row.section == "models" and "random-exposure" in experiments)
            for row in rows
            if row.section in ("models", *experiments)
        ]

    def tasks(self) -> list[tuple[str, int]]:
        return [(family, seed) for family in self.families for seed in self.seeds(family)]


def _both_ways(name: str, fit: Fit, model: str | None) -> Iterator[Row]:
    yield Row(name, "models", fit, model)
    yield Row(f"{name}-clicks", "clicks-only", fit, model, labels={"of": name})


def _paper_rows(name: str, settings: Settings) -> Iterator[Row]:
    settings = changed(settings, "augmentation", strategy=STRATEGIES[name])
    yield from _both_ways(name, Fit(ROUNDS, settings), AUGMENTED)
    if name == "caserec-s":  # section 4.5
        yield Row(f"{name}-noaug", "ablations", Fit(ROUNDS, settings), CONTROL, labels={"of": name})
        for suffix, values in _ABLATIONS.items():
            fit = Fit(ROUNDS, changed(settings, "recommender", **values))
            yield Row(f"{name}-{suffix}", "ablations", fit, AUGMENTED, labels={"of": name})
    for ratio in sorted(set(settings.study.ratios)):
        fit, swept = Fit(ROUNDS, changed(settings, "augmentation", ratio=ratio)), f"{name}-ratio-{ratio:g}"
        labels = {"of": name, "ratio": ratio, "control": f"{swept}-noaug"}
        yield Row(swept, "ratios", fit, AUGMENTED, labels=labels)
        yield Row(f"{swept}-noaug", "ratios", fit, CONTROL)
