"""What the report may claim: a difference is significant only where its paired interval says so."""

from collections.abc import Sequence
from typing import Any, Literal

from caserec.evaluation.intervals import Estimate
from caserec.report.formats import ROUNDING_ERROR, figure
from caserec.report.roster import Model

FEW_USERS = 30  # a bootstrap over fewer gives intervals that are too narrow

Standing = Literal["ahead", "behind", "undecided"]


def standing(lead: Estimate) -> Standing:
    if lead["low"] == lead["high"]:  # as from a single user: the resamples could not differ
        return "undecided"
    if lead["low"] > ROUNDING_ERROR:
        return "ahead"
    return "behind" if lead["high"] < -ROUNDING_ERROR else "undecided"


def headline(results: dict[str, Any], models: Sequence[Model]) -> str:
    return f"{_comparison(models)}; {_outcome(results)}."


def _score(model: Model) -> float:
    return model.entry["test"]["ndcg_at_10"]["value"]


def _comparison(models: Sequence[Model]) -> str:
    if not any(map(_score, models)):
        return "No model put any test click in its top ten"
    own = next(_score(model) for model in models if model.name == "caserec")
    best = max((model for model in models if model.is_baseline), key=_score, default=None)
    if best is None:
        return f"caserec reaches a test NDCG@10 of {figure(own)}, with no baseline to compare"
    relation = {
        "ahead": "is significantly ahead of",
        "behind": "is significantly behind",
        "undecided": "is not significantly different from",
    }[standing(best.entry["caserec_lead"]["test_ndcg_at_10"])]
    figures = f"test NDCG@10 {figure(own)} against {figure(_score(best))}"
    return f"caserec {relation} the best baseline, {best.name} ({figures})"


def _outcome(results: dict[str, Any]) -> str:
    challenger = results["challenger"]["model"]
    fate = "is now the champion" if results["registration"]["promoted"] else "was not promoted"
    if challenger == "caserec":
        return f"this version {fate}"
    return f"{challenger} was registered in its place and {fate}"
