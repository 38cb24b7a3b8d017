"""The rows of the report's tables, and the scales that their bars share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from caserec.evaluation.intervals import Estimate
from caserec.report.formats import label
from caserec.report.roster import PREDICTORS, Look, Model
from caserec.report.verdict import Standing, standing

_CHANCE = {"group_auc": 0.5}


@dataclass(frozen=True)
class Scale:
    """Always includes its origin, so that a small difference never looks like a large one."""

    origin: float
    low: float
    high: float

    @classmethod
    def around(cls, origin: float, estimates: Iterable[Estimate]) -> "Scale":
        ends = [origin, *(end for each in estimates for end in (each["low"], each["value"], each["high"]))]
        return cls(origin, min(ends), max(ends))

    def place(self, value: float) -> float:
        """In per cent from the left."""
        return round(100 * (value - self.low) / ((self.high - self.low) or 1), 1)


@dataclass(frozen=True)
class Row:
    model: Model
    estimate: Estimate
    lead: Estimate | None

    @property
    def standing(self) -> Standing | None:
        return standing(self.lead) if self.lead else None


@dataclass(frozen=True)
class Leaderboard:
    """One metric for every model, with caserec's paired lead."""

    metric: str
    rows: list[Row]
    scale: Scale
    lead_scale: Scale


def leaderboard(models: Sequence[Model], part: str, metric: str) -> Leaderboard | None:
    rows = [
        Row(model, model.entry[part][metric], _lead(model, f"{part}_{metric}"))
        for model in models
        if metric in model.entry.get(part, {})
    ]
    if not rows:
        return None
    scale = Scale.around(_CHANCE.get(metric, 0), (row.estimate for row in rows))
    return Leaderboard(metric, rows, scale, Scale.around(0, (row.lead for row in rows if row.lead)))


def _lead(model: Model, key: str) -> Estimate | None:
    if model.name == "caserec" or model.repeats_caserec:
        return None
    return model.entry["caserec_lead"].get(key)


class Figures(NamedTuple):
    name: str
    look: Look
    estimates: Mapping[str, Estimate]


@dataclass(frozen=True)
class Figure:
    estimate: Estimate
    mark: str = ""
    is_lead: bool = False  # and so written with its sign


Cell = str | Figure | None


class Grid(NamedTuple):
    """What the templates' `grid` draws. A row opens with text, or with a model's name and look."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell | tuple[str, Look]]]


def grid(rows: Sequence[Figures], columns: Collection[str], labelled: bool = True, lead: str = "") -> Grid:
    def cell(found: Mapping[str, Estimate], column: str) -> Cell:
        return Figure(found[column], is_lead=column == lead) if column in found else None

    return Grid(
        ["Model", *(map(label, columns) if labelled else columns)],
        [[(name, look), *(cell(found, column) for column in columns)] for name, look, found in rows],
    )


def figures_of(models: Sequence[Model], part: str) -> list[Figures]:
    return [Figures(model.name, model.look, model.entry.get(part, {})) for model in models]


def slices_of(models: Sequence[Model], way: str) -> list[Figures]:
    return [Figures(model.name, model.look, model.entry["slices"][way]) for model in models]


def predictions_of(predictions: Mapping[str, Any], part: str) -> list[Figures]:
    return [
        Figures(name, look, predictions[key][part]["figures"])
        for key, (name, look) in PREDICTORS.items()
        if part in predictions.get(key, {})
    ]


def accuracy_metrics(figures: Mapping[str, Estimate]) -> list[str]:
    return [metric for metric in figures if metric.startswith(("recall_at_", "ndcg_at_"))]
