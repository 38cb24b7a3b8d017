"""Writes an IMRL run's results to MLflow: a child run for each agent and each model."""

import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch

from caserec.imrl.summary import summarise
from caserec.models.policy import Actor
from caserec.pipeline.recording import named_metrics
from caserec.report.imrl import render_imrl
from caserec.tracking.runs import Run


def record_agents(run_id: str, results: dict[str, Any]) -> None:
    run, agents, models = Run.open(run_id), results["agents"], results.get("models", {})
    source = "environment" if results["settings"]["env"] else "simulator"
    for name in agents | models:
        model = models.get(name, {})
        metrics = named_metrics("test", model.get("test", {}))
        if rate := model.get("off_policy"):
            metrics |= named_metrics("off_policy", {key: rate[key] for key in ("snips", "doubly_robust")})
            metrics["off_policy_effective_sample_size"] = rate["effective_sample_size"]
        if truth := results.get("true", {}).get(name):
            metrics |= named_metrics("true", truth["figures"])
        child = run.child(name)
        child.log(
            model.get("params"), metrics, curve=_curve(agents[name], source) if name in agents else None
        )
        child.finish()


def _curve(agent: dict[str, Any], source: str) -> list[dict[str, float]]:
    return [
        {"environment_steps": steps}
        | named_metrics(source, {"return": agent["curve"][index]})
        | {f"{source}_return_seed_{seed}": returns[index] for seed, returns in agent["seeds"].items()}
        for index, steps in enumerate(agent["steps"])
    ]


def attach_policy(run_id: str, actor: Actor | None) -> None:
    assert actor is not None
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "policy.safetensors"
        safetensors.torch.save_file(dict(actor.weights), file)
        Run.open(run_id).attach_file(file)


def close_run(run_id: str, results: dict[str, Any]) -> tuple[str, str]:
    """The closing summary, and the report."""
    run, report = Run.open(run_id), render_imrl(results)
    run.attach_json("results.json", results)
    run.attach_text("report.html", report)
    run.finish()
    return summarise(results), report
