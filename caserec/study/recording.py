"""Writes a study to MLflow: a child run for each row, and the tables, report and settings on the parent."""

from typing import Any

from caserec.pipeline.recording import named_metrics, record_child
from caserec.report.study import exports, render_study, study_tables
from caserec.tracking.runs import Run

_SETTINGS_FILE = "best-settings.toml"


def record(run: Run, results: dict[str, Any], best_settings: str) -> tuple[str, str]:
    """Returns the closing summary and the HTML report."""
    for name, entry in results["rows"].items():
        record_child(run, name, entry, _metrics(entry))
    run.attach_json("results.json", results)
    run.attach_text(_SETTINGS_FILE, best_settings)
    tables = study_tables(results)
    for name, table in tables.items():
        for suffix, write in exports.FORMATS.items():
            run.attach_text(f"tables/{name}.{suffix}", write(table))
    report = render_study(results)
    run.attach_text("report.html", report)
    run.log(tags={"study": True, "best_on_validation": results["best"], "hide_seen": results["hide_seen"]})
    run.finish()
    folder = run.client.get_run(run.id).info.artifact_uri
    summary = [
        exports.as_markdown(tables["table-1"]),
        f"Best on validation: {results['best']}.",
        f"report.html, tables/ and {_SETTINGS_FILE} are in {folder}, and in `mlflow ui`.",
        f"Next, to train with the best settings: caserec run --settings {_SETTINGS_FILE}",
    ]
    return "\n".join(summary), report


def _metrics(entry: dict[str, Any]) -> dict[str, float]:
    metrics = named_metrics("test", entry["test"]) | named_metrics("random", entry.get("random", {}))
    if "validation" in entry:
        metrics["validation_ndcg_at_10"] = entry["validation"]["validation_ndcg_at_10"]
    if rate := entry.get("off_policy"):
        metrics |= named_metrics("click_rate", {name: rate[name] for name in ("snips", "doubly_robust")})
        metrics["effective_sample_size"] = rate["effective_sample_size"]
    return metrics | {"cpu_seconds": entry["seconds"]}
