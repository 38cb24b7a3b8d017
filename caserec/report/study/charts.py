"""The paper's figures, from a study's results."""

from collections.abc import Mapping
from typing import Any

from matplotlib.ticker import NullLocator

from caserec.report.canvas import MUTED, Chart, finish, house_style, new_axes, pen
from caserec.report.formats import label
from caserec.report.roster import Look
from caserec.report.study.tables import ABLATIONS, Results, rows_of

_LOOKS = {
    "caserec": Look("#1f5fbf", "o", "●"),
    "caserec-r": Look("#12936a", "^", "▲"),
    "caserec-s": Look("#8e4fc4", "D", "◆"),
}
_BASELINE = Look("#737b87", "v", "▼")
_INCHES_PER_ROW, _AXIS_INCHES = 0.22, 0.55


@house_style()
def study_charts(results: Results) -> dict[str, Chart]:
    """Under the name of the table that each goes with."""
    charts = {
        "table-1": _bars(
            "Most accurate first", _looks(rows_of(results, "models", "clicks-only")), "ndcg_at_10"
        ),
        "figure-3": _bars("Broadest first", _looks(rows_of(results, "models")), "coverage_at_10"),
    }
    if rows_of(results, "ratios"):
        charts["figure-4"] = _ratios(results)
    if ablations := rows_of(results, "ablations"):
        named = {ABLATIONS[name.rpartition("-")[2]]: entry for name, entry in ablations.items()}
        charts["figure-5"] = _bars(
            "With each part taken out",
            _looks({"caserec-s": results["rows"]["caserec-s"]} | named),
            "ndcg_at_10",
        )
    return charts


def _looks(entries: Mapping[str, Any]) -> list[tuple[str, Look, Any]]:
    return [
        (name, _LOOKS.get(entry.get("of", name), _BASELINE), entry["test"]) for name, entry in entries.items()
    ]


def _bars(title: str, rows: list[tuple[str, Look, Any]], metric: str) -> Chart:
    axes, height = new_axes(f"Test {label(metric)}", ""), _INCHES_PER_ROW * len(rows) + _AXIS_INCHES
    axes.figure.set_figheight(height)  # type: ignore[union-attr]
    axes.set_position((0.24, _AXIS_INCHES / height, 0.72, 1 - _AXIS_INCHES / height))
    rows = sorted(rows, key=lambda row: row[2][metric]["value"])
    for place, (_, look, figures) in enumerate(rows):
        estimate = figures[metric]
        axes.barh(place, estimate["value"], 0.7, color=look.colour, alpha=0.18)
        axes.hlines(place, estimate["low"], estimate["high"], color=look.colour)
        axes.plot(estimate["value"], place, **pen(look))
    axes.set_yticks(range(len(rows)), [name for name, *_ in rows])
    axes.set(xlim=(0, None), ylim=(-0.6, len(rows) - 0.4))
    axes.grid(False, axis="y")
    return finish(axes, title, {})


def _ratios(results: Results) -> Chart:
    axes = new_axes("δ: counterfactual sequences per logged window", "Test NDCG@10")
    legend: dict[str, Look] = {}
    swept = [entry for entry in rows_of(results, "ratios").values() if "ratio" in entry]
    for name in dict.fromkeys(entry["of"] for entry in swept):
        entries, look = [entry for entry in swept if entry["of"] == name], _LOOKS[name]
        ratios, controls = (
            [entry["ratio"] for entry in entries],
            [results["rows"][e["control"]] for e in entries],
        )
        axes.plot(ratios, list(map(_ndcg, entries)), **pen(look))
        axes.plot(ratios, list(map(_ndcg, controls)), color=look.colour, linestyle=":")
        legend |= {name: look, f"{name}'s control": Look(look.colour, "", "┈")}
    if baseline := results["best_baseline"]:
        axes.axhline(_ndcg(results["rows"][baseline]), color=MUTED, linestyle=(0, (4, 3)), linewidth=1)
        legend[f"{baseline}, the best baseline on validation"] = Look(MUTED, "", "╌")
    axes.set_xscale("log")
    ticks = sorted({entry["ratio"] for entry in swept})
    axes.set_xticks(ticks, [f"{ratio:g}" for ratio in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(0, axes.get_ylim()[1] * 1.1 or 1)
    return finish(axes, "Accuracy against δ", legend)


def _ndcg(entry: dict[str, Any]) -> float:
    return entry["test"]["ndcg_at_10"]["value"]
