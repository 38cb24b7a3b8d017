"""The options of the commands that work on a registered model."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caserec.cli.options import settings_option
from caserec.memory import tune_memory

if TYPE_CHECKING:
    from caserec.config import Settings

logs_option = click.option("--logs", multiple=True, help="A file, folder, quoted glob or s3:// URL.")
items_option = click.option("--items", help="A file of item features, for the items that are new.")


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    model_option = click.option(
        "--model", help="The registered model, such as caserec-demo. Default: caserec."
    )
    return settings_option(model_option(command))


def chosen_settings(
    settings_file: Path | None, model: str | None, logs: tuple[str, ...] = (), items: str | None = None
) -> "Settings":
    from caserec.config.load import load_settings

    tune_memory()
    # MLflow's default is to retry for four minutes, which neither a person nor a monitor will wait.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    settings = load_settings(settings_file)
    inputs, registry = settings.inputs, settings.registry
    return replace(
        settings,
        inputs=replace(inputs, logs=logs or inputs.logs, items=items or inputs.items),
        registry=replace(registry, model=registry.model if model is None else model),
    )
