"""The report's charts. Each function gives only those that the results have data for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from caserec.evaluation.intervals import Estimate
from caserec.report.canvas import MUTED, Chart, finish, house_style, new_axes, pen
from caserec.report.formats import count, label
from caserec.report.roster import PREDICTORS, Look, Model

Curve = list[dict[str, float]]

_IMPRESSIONS = {"test": "Logged impressions", "random": "Randomly exposed impressions"}
_SLICE_AXES = {
    "history_length": "Impressions in the user's history",
    "item_age": "Time since the clicked item was first shown",
}
_NDCG = "validation_ndcg_at_10"


@dataclass(frozen=True)
class _Line:
    name: str
    look: Look
    steps: dict[float, dict[str, float]]  # the figures of each epoch or round
    ringed: float | None = None


@house_style()
def learning(models: Sequence[Model], simulator_curve: Curve) -> list[Chart]:
    epochs: list[_Line] = []
    rounds: list[_Line] = []
    for model in models:
        line = _epochs(model.name, model.look, model.entry["curve"])
        if all(line.steps != other.steps for other in epochs):  # caserec's variants share their epochs
            epochs.append(line)
        if later := {step["round"]: step for step in model.entry["curve"] if "round" in step}:
            start = {0.0: line.steps[line.ringed]} if line.ringed else {}
            # Where caserec is the control, the control's name is the one that explains the line.
            rounds = [other for other in rounds if other.steps != start | later]
            rounds.append(_Line(model.name, model.look, start | later))
    simulator = _epochs(*PREDICTORS["simulator"], simulator_curve)
    charts = [
        _curves("Training", epochs, "Epoch", _NDCG, "Validation NDCG@10"),
        _curves("Augmentation", rounds, "Round (0 is the epoch kept)", _NDCG, "Validation NDCG@10"),
        _curves("Training loss, each model's own", epochs, "Epoch", "train_loss", "Loss"),
        _curves("Simulator", [simulator], "Epoch", "validation_log_loss", "Validation log loss"),
    ]
    return [chart for chart in charts if chart]


def _epochs(name: str, look: Look, curve: Curve) -> _Line:
    epochs = [step for step in curve if "round" not in step]
    steps = {float(number): step for number, step in enumerate(epochs, 1)}
    scores = {number: step["score"] for number, step in steps.items() if "score" in step}
    return _Line(name, look, steps, max(scores, key=scores.__getitem__, default=None))


def _curves(title: str, lines: Sequence[_Line], x_label: str, key: str, y_label: str) -> Chart | None:
    lines = [line for line in lines if any(key in step for step in line.steps.values())]
    if not lines:
        return None
    axes = new_axes(x_label, y_label)
    for line in lines:
        points = {number: step[key] for number, step in line.steps.items() if key in step}
        axes.plot(list(points), list(points.values()), **pen(line.look))
        if line.ringed is not None and line.ringed in points:
            axes.plot(line.ringed, points[line.ringed], "o", ms=11, mfc="none", mec=line.look.colour)
    numbers = [number for line in lines for number in line.steps]
    axes.set_xlim(min(numbers) - 0.5, max(numbers) + 0.5)
    axes.margins(y=0.12)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return finish(axes, title, {line.name: line.look for line in lines})


@house_style()
def calibration(predictions: Mapping[str, Any]) -> dict[str, Chart]:
    charts = {}
    for part, title in _IMPRESSIONS.items():
        present = [key for key in PREDICTORS if part in predictions.get(key, {})]
        if not present:
            continue
        axes, highest = new_axes("Predicted click rate", "Observed click rate"), 0.001
        for key in reversed(present):  # what is served goes on top
            deciles = np.array(predictions[key][part]["reliability"])
            axes.plot(*deciles.T, clip_on=False, **pen(PREDICTORS[key][1]))
            highest = max(highest, deciles.max())
        axes.axline((0, 0), slope=1, color=MUTED, linestyle=(0, (4, 3)), linewidth=0.8, zorder=1)
        axes.set(xlim=(0, highest * 1.06), ylim=(0, highest * 1.06))
        _in_per_cent(axes)
        charts[part] = finish(axes, title, dict(PREDICTORS[key] for key in present))
    return charts


@house_style()
def breadth(models: Sequence[Model]) -> Chart:
    axes = new_axes("Coverage@10: further right is broader", "Head share@10: lower is less biased")
    for model in reversed(models):
        x, y = (model.entry["test"][metric] for metric in ("coverage_at_10", "head_share_at_10"))
        across, up = _bounds(x), _bounds(y)
        axes.plot(across, [y["value"]] * 2, [x["value"]] * 2, up, color=model.look.colour, linewidth=1)
        axes.plot(x["value"], y["value"], markersize=7, clip_on=False, **pen(model.look))
    _start_at_zero(axes, "x", "y")
    _in_per_cent(axes)
    return finish(axes, "Coverage against popularity bias", {model.name: model.look for model in models})


@house_style()
def slices(models: Sequence[Model]) -> dict[str, Chart]:
    return {way: _slice_chart(models, way) for way in models[0].entry["slices"]}


def _slice_chart(models: Sequence[Model], way: str) -> Chart:
    groups = models[0].entry["slices"][way]
    axes = new_axes("", "Test NDCG@10")
    for index, model in enumerate(models):
        estimates = [model.entry["slices"][way][group] for group in groups]
        places = np.arange(len(groups)) + 0.7 * ((index + 0.5) / len(models) - 0.5)
        lows, highs = zip(*map(_bounds, estimates), strict=True)
        axes.vlines(places, lows, highs, color=model.look.colour, linewidth=1.1)
        values = [estimate["value"] for estimate in estimates]
        axes.plot(places, values, linestyle="none", clip_on=False, **pen(model.look))
    ticks = [f"{group}\n{count(estimate['cases'], 'click')}" for group, estimate in groups.items()]
    axes.set_xticks(range(len(groups)), ticks, fontsize=8)
    axes.set_xlim(-0.5, len(groups) - 0.5)
    axes.grid(False, axis="x")
    _start_at_zero(axes, "y")
    return finish(axes, _SLICE_AXES.get(way, label(way)), {model.name: model.look for model in models})


def _bounds(estimate: Estimate) -> tuple[float, float]:
    return estimate["low"], estimate["high"]


def _start_at_zero(axes: Axes, *directions: str) -> None:
    highest = {"x": axes.dataLim.xmax, "y": axes.dataLim.ymax}
    axes.set(**{f"{way}lim": (0, highest[way] * 1.08 if highest[way] > 0 else 1) for way in directions})


def _in_per_cent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
