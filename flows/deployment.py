"""Turns the `[compute]` and `[schedule]` settings into Metaflow's decorators."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import metaflow
from metaflow import FlowMutator, Parameter, resources
from options import command, file_values, refusals

import caserec
from caserec.config import Settings
from caserec.config.deployment import ComputeSettings
from caserec.errors import require

gpu = resources(gpu=1)  # marks a step that trains

_BACKEND_OF = {"argo-workflows": "kubernetes", "step-functions": "batch"}
_ADDRESSES = ("MLFLOW_TRACKING_URI", "MLFLOW_S3_ENDPOINT_URL", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


class Placed(FlowMutator):
    """Under `run`, the training steps go to containers. Under a scheduler, every step does."""

    def mutate(self, flow: Any) -> None:
        with refusals():
            orchestrator = _deploying_to()
            if not orchestrator and "compute" not in file_values(flow):
                return
            compute = _settings(flow).compute
            if orchestrator:
                needed = _BACKEND_OF[orchestrator]
                require(compute.backend == needed, f"{orchestrator} needs compute.backend = {needed!r}.")
            if compute.backend == "local":
                return
            if orchestrator or command()[:1] in (["run"], ["resume"]):
                _require_shared_mlflow()
        deployed = orchestrator or "METAFLOW_PRODUCTION_TOKEN" in os.environ  # both set it in containers
        for _, step in flow.steps:
            trains = any(name == "resources" for name, *_ in step.decorator_specs)
            if trains or deployed:
                for name, values in _decorators(compute, trains).items():
                    step.add_decorator(getattr(metaflow, name), deco_kwargs=values, duplicates=step.OVERRIDE)

    def add_to_package(self) -> Iterator[tuple[str, str]]:
        """In a checkout sql/ lies beside the package, where Metaflow does not look."""
        package = Path(caserec.__file__).parent
        if not (package / "sql").is_dir():
            for file in sorted((package.parent / "sql").rglob("*.sql")):
                yield str(file), f"caserec/{file.relative_to(package.parent).as_posix()}"


class Scheduled(FlowMutator):
    """Deploys `schedule.cron`. The runs that it starts are `--scheduled`; those of `trigger` are not."""

    def pre_mutate(self, flow: Any) -> None:
        if not (orchestrator := _deploying_to()):
            return
        with refusals():
            schedule = _settings(flow).schedule
            if not schedule.cron:
                return
            on_aws = orchestrator == "step-functions"
            require(
                not on_aws or schedule.timezone == "UTC", "Step Functions needs schedule.timezone = 'UTC'."
            )
            timing = {"cron": _portable_cron(schedule.cron, on_aws)}
        flow.add_decorator(
            metaflow.schedule, deco_kwargs=timing | ({} if on_aws else {"timezone": schedule.timezone})
        )
        # A schedule can pass no options, so this one becomes the deployment's default.
        scheduled = Parameter("scheduled", default=True, help="Set it to false for a run by hand.")
        flow.add_parameter("scheduled", scheduled, overwrite=True)


def _deploying_to() -> str | None:
    words = command()
    return words[0] if "create" in words and "--help" not in words and words[0] in _BACKEND_OF else None


def _settings(flow: Any) -> Settings:
    from caserec.config.load import resolve_settings

    # Outside a deployment, the options may yet name the logs.
    return resolve_settings(file_values(flow), {} if _deploying_to() else {"inputs": {"logs": "any"}})


def _decorators(compute: ComputeSettings, trains: bool) -> dict[str, dict[str, Any]]:
    gpus = compute.gpus if trains else 0
    container: dict[str, Any] = {"image": (trains and compute.gpu_image) or compute.image}
    if gpus > 1:
        container["shared_memory"] = 1024  # the GPUs' processes talk through /dev/shm, 64 MB by default
    # torch counts the machine's cores, not the container's share of them.
    variables = {name: os.environ[name] for name in _ADDRESSES if name in os.environ}
    variables["OMP_NUM_THREADS"] = str(compute.cpus)
    return {
        "resources": {"cpu": compute.cpus, "memory": round(compute.memory_gb * 1000), "gpu": gpus or None},
        "retry": {"times": compute.retries},
        "timeout": {"seconds": round(compute.timeout_hours * 3600)},
        "environment": {"vars": variables},
        compute.backend: container,
    }


def _require_shared_mlflow() -> None:
    address = urlsplit(os.environ.get("MLFLOW_TRACKING_URI", ""))
    require(
        address.scheme not in ("", "file", "sqlite"),
        "Steps in containers cannot use a local MLflow store. Set MLFLOW_TRACKING_URI to a server.",
    )
    require(
        not address.password,
        "MLFLOW_TRACKING_URI is copied into each container's definition, so it must hold no password. "
        "Give the containers MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD as secrets.",
    )


def _portable_cron(cron: str, on_aws: bool) -> str:
    """Weekdays go by name: Sunday is 0 or 7 in cron, only 0 in Argo, and 1 in EventBridge."""
    from cronsim.cronsim import Field

    minute, hour, day, month, weekday = cron.upper().split()
    require(
        not {"L", "#"} & set(day + weekday) and "*" in (day, weekday),
        f"schedule.cron = {cron!r} cannot be deployed. Limit the day or the weekday, with no L or #.",
    )
    if weekday != "*":
        numbers = Field.DOW.parse(weekday)
        weekday = ",".join(name for number, name in enumerate(_WEEKDAYS) if {number, number or 7} & numbers)
    if not on_aws:
        return f"{minute} {hour} {day} {month} {weekday}"
    return (
        f"{minute} {hour} {day} {month} ? *" if weekday == "*" else f"{minute} {hour} ? {month} {weekday} *"
    )
