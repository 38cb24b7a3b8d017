"""A flow run's parent run and its child runs. Every call can be repeated by a retried step."""

import contextlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from caserec.errors import require
from caserec.tracking.store import connect, store_lock

_PARENT_TAG = "mlflow.parentRunId"
_MAX_PARAM_LENGTH = 6000


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    @classmethod
    def open(cls, run_id: str) -> "Run":
        return cls(connect(), run_id)

    @classmethod
    def parent(cls, experiment_name: str, flow_run: str) -> "Run":
        client = connect(create=True)
        with store_lock():
            experiment = client.get_experiment_by_name(experiment_name)
            # Or MLflow's UI would have to guess whether this is model training or generative AI.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            if experiment is None:
                experiment = client.get_experiment(client.create_experiment(experiment_name, tags=kind))
        require(
            experiment.lifecycle_stage == "active",
            f"The MLflow experiment {experiment_name!r} is deleted. Restore it, or set registry.experiment.",
        )
        return cls._find_or_create(client, experiment.experiment_id, flow_run, {"flow_run": flow_run})

    def child(self, model: str) -> "Run":
        experiment = self.client.get_run(self.id).info.experiment_id
        return self._find_or_create(self.client, experiment, model, {_PARENT_TAG: self.id, "model": model})

    @classmethod
    def _find_or_create(cls, client: MlflowClient, experiment: str, name: str, tags: dict[str, str]) -> "Run":
        query = " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        found = client.search_runs([experiment], query, max_results=1)
        run = found[0] if found else client.create_run(experiment, tags=tags, run_name=name)
        return cls(client, run.info.run_id)

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, Any] | None = None,
        curve: list[dict[str, float]] | None = None,
    ) -> None:
        """MLflow refuses to change a param, so the first value stays. Repeated metrics are stored once."""
        run = self.client.get_run(self.id)
        points = [(0, metrics or {}), *enumerate(curve or [], 1)]
        self.client.log_batch(
            self.id,
            metrics=[
                Metric(name, value, run.info.start_time, step)
                for step, values in points
                for name, value in values.items()
                if math.isfinite(value)
            ],
            params=[
                Param(name, str(value)[:_MAX_PARAM_LENGTH])
                for name, value in flattened(params or {})
                if name not in run.data.params
            ],
            tags=[RunTag(name, str(value)) for name, value in (tags or {}).items()],
        )

    def attach_json(self, name: str, value: Any) -> None:
        self.attach_text(name, json.dumps(value, indent=2, ensure_ascii=False))

    def attach_text(self, name: str, text: str) -> None:
        self.client.log_text(self.id, text, name)

    def attach_file(self, file: Path) -> None:
        self.client.log_artifact(self.id, str(file))

    def finish(self, status: str = "FINISHED") -> None:
        self.client.set_terminated(self.id, status)


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def report_failure(run_id: str, reason: str) -> None:
    """If MLflow is itself what failed, the first error is still the one to show."""
    with contextlib.suppress(Exception):
        run = Run.open(run_id)
        run.log(tags={"failure": reason[:_MAX_PARAM_LENGTH]})
        run.finish("FAILED")
