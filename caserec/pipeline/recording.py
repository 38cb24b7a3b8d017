"""Writes a run's results to MLflow: a child run for each model."""

from collections.abc import Mapping
from typing import Any

from caserec.evaluation.intervals import Estimate
from caserec.tracking.runs import Run


def record_results(run: Run, results: dict[str, Any]) -> None:
    for name, entry in results["models"].items():
        metrics = named_metrics("caserec_lead", entry["caserec_lead"]) if name != "caserec" else {}
        for part in ("validation", "test", "random"):
            metrics |= named_metrics(part, entry.get(part, {}))
        record_child(run, name, entry, metrics)
    predictions = results["click_prediction"]
    if "simulator" in predictions:
        metrics = _click_metrics("", predictions["simulator"]) | _click_metrics(
            "counting_", predictions["counting"]
        )
        record_child(run, "simulator", predictions["simulator"], metrics)
    challenger = results["challenger"]
    run.log(
        metrics=named_metrics("test", results["models"][challenger["model"]]["test"])
        | _click_metrics("click_probability_", predictions["served"])
        | {
            f"{part}_{name}": value
            for part, cases in results["cases"].items()
            for name, value in cases.items()
        },
        tags={
            "challenger": challenger["model"],
            "challenger_reason": challenger["reason"],
            "augmentation": results["augmentation"]["reason"],
            "hide_seen": results["hide_seen"],
        },
    )


def record_child(run: Run, name: str, entry: dict[str, Any], metrics: dict[str, float]) -> None:
    child = run.child(name)
    curve = [{f"epoch_{key}": value for key, value in epoch.items()} for epoch in entry["curve"]]
    child.log(params=entry["params"], metrics=metrics, curve=curve)
    child.finish()


def _click_metrics(prefix: str, prediction: dict[str, Any]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for part in {"test", "random"} & prediction.keys():
        metrics |= named_metrics(f"{prefix}{part}", prediction[part]["figures"])
    return metrics


def named_metrics(prefix: str, figures: Mapping[str, Estimate]) -> dict[str, float]:
    return {
        f"{prefix}_{name}{suffix}": value
        for name, estimate in figures.items()
        for suffix, value in (("", estimate["value"]), ("_low", estimate["low"]), ("_high", estimate["high"]))
    }
