"""What a run prints at its end."""

import textwrap
from typing import Any

from tabulate import tabulate

from caserec.evaluation.intervals import Estimate

_HIDDEN = {"shown": "items already shown", "clicked": "items already clicked", "nothing": "nothing"}


def summarise(results: dict[str, Any]) -> str:
    cases, models = results["cases"]["test"], results["models"]
    parts = [
        f"Test: {cases['cases']:,} clicks by {cases['users']:,} users, ranked against the whole catalogue, "
        f"hiding {_HIDDEN[results['hide_seen']]}.\n{cases['share_unknowable']:.1%} are on items that no "
        "model could know, and count as misses. Brackets are 95% intervals.",
        _table(
            models,
            "test",
            {"ndcg_at_10": "NDCG@10", "recall_at_10": "Recall@10", "coverage_at_10": "coverage@10"},
        ),
    ]
    if "group_auc" in models["caserec"].get("random", {}):
        groups = results["cases"]["random"]["groups"]
        parts += [
            f"Among randomly exposed items, which no earlier recommender chose ({groups:,} groups):",
            _table(models, "random", {"group_auc": "AUC", "group_ndcg": "NDCG"}),
        ]
    predictions = results["click_prediction"]
    if "test" in predictions.get("simulator", {}):
        simulator, counting = (predictions[name]["test"]["figures"] for name in ("simulator", "counting"))
        parts.append(
            f"Simulator: AUC {simulator['auc']['value']:.3f} and calibration error "
            f"{simulator['calibration_error']['value']:.3f}; counting gives {counting['auc']['value']:.3f} "
            f"and {counting['calibration_error']['value']:.3f}."
        )
    outcome = results["registration"]
    standing = (
        "It is now the champion."
        if outcome["promoted"]
        else (
            f"Version {outcome['champion']} stays champion."
            if outcome["champion"]
            else "There is no champion."
        )
    )
    story = [
        results["augmentation"]["reason"],
        results["challenger"]["reason"],
        f"Registered {results['challenger']['model']} as {outcome['name']} version {outcome['version']}. "
        f"{outcome['reason']} {standing}",
    ]
    parts += [
        "\n".join(textwrap.fill(line, 110) for line in story),
        "Next, for the runs and the report: mlflow ui (then choose Model training)",
    ]
    return "\n\n".join(parts)


def _table(models: dict[str, Any], part: str, columns: dict[str, str]) -> str:
    """The first column's metric comes with its interval, and with caserec's paired lead in it."""
    first, *others = columns
    rows = [
        [
            name,
            with_interval(entry[part][first]),
            "" if name == "caserec" else with_interval(entry["caserec_lead"][f"{part}_{first}"], "+"),
            *(f"{entry[part][metric]['value']:.4f}" for metric in others),
        ]
        for name, entry in models.items()
    ]
    headers = ["model", columns[first], "caserec's lead", *(columns[metric] for metric in others)]
    return tabulate(rows, headers, disable_numparse=True)


def with_interval(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate['value']:{sign}.4f} [{estimate['low']:{sign}.4f}, {estimate['high']:{sign}.4f}]"
