"""Past and present flow runs, as MLflow recorded them."""

from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

_SEARCHED_RUNS = 200


@dataclass(frozen=True)
class FlowRun:
    name: str  # <flow>/<run ID>
    started: int  # microseconds
    status: str  # a killed run stays RUNNING
    version: str | None
    outcome: str | None  # the gate's reason, or why it failed

    @classmethod
    def of(cls, run: Run) -> "FlowRun":
        tags = run.data.tags
        outcome = tags.get("gate_reason") or tags.get("failure") or tags.get("feed_check")
        return cls(
            tags["flow_run"],
            run.info.start_time * 1000,
            run.info.status,
            tags.get("registered_version"),
            outcome,
        )


def recent_runs(client: MlflowClient, experiment_name: str, model: str) -> list[FlowRun]:
    """The runs for one registered model, newest first."""
    experiment = client.get_experiment_by_name(experiment_name)
    if experiment is None:
        return []
    runs = client.search_runs([experiment.experiment_id], "tags.flow_run != ''", max_results=_SEARCHED_RUNS)
    return [FlowRun.of(run) for run in runs if run.data.tags.get("registered_model") == model]


def flow_run_of(client: MlflowClient, child_run_id: str) -> str | None:
    """The name of the flow run that trained a model, if MLflow still knows it."""
    try:
        parent = client.get_parent_run(child_run_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
    return parent and parent.data.tags.get("flow_run")
