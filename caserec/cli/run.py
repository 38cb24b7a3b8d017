"""`caserec run`: the flow, from an installed package, in any folder."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import caserec
from caserec.cli.options import settings_option


def flow_command(settings_file: Path | None, arguments: Sequence[str], flow: str = "caserec") -> list[str]:
    package = Path(caserec.__file__).parent
    flows = package / "flows" if (package / "flows").is_dir() else package.parent / "flows"
    config = ["--config", "settings", str(settings_file)] if settings_file else []
    return [sys.executable, str(flows / f"{flow}_flow.py"), *config, *arguments]


def run_options(command: Callable[..., None]) -> click.Command:
    """Makes a command with the options that every flow takes, and passes others on to Metaflow."""
    decorators: list[Callable[..., Any]] = [
        settings_option,
        click.option(
            "--logs", multiple=True, help="A file, folder, quoted glob or s3:// URL. Default: demo logs."
        ),
        click.option("--random-logs", multiple=True, help="Logs of randomly exposed impressions."),
        click.option("--items", help="A file of item features."),
        click.option("--seed", type=int),
        click.option("--preset", type=click.Choice(["quick", "default", "paper"])),
        click.option(
            "--strategy", type=click.Choice(["self-improving", "random", "none"]), help="Of augmentation."
        ),
        click.argument("metaflow_options", nargs=-1, type=click.UNPROCESSED),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return click.command(context_settings={"ignore_unknown_options": True})(command)


def run_flow(
    flow: str, settings_file: Path | None, metaflow_options: tuple[str, ...], **options: Any
) -> None:
    arguments = [
        f"--{name.replace('_', '-')}={value}"
        for name, values in options.items()
        for value in (values if isinstance(values, tuple) else [values])
        if value is not None
    ]
    os.execv(sys.executable, flow_command(settings_file, ["run", *arguments, *metaflow_options], flow))


@run_options
def run(**options: Any) -> None:
    """Train, evaluate and register a recommender. Other options go to Metaflow's `run`."""
    run_flow("caserec", **options)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[STEP]", nargs=-1, type=click.UNPROCESSED)
def resume(arguments: tuple[str, ...]) -> None:
    """Carry on with this folder's last run, from the step that failed or from STEP.

    Options, such as --origin-run-id, go to Metaflow's `resume`.
    """
    os.execv(sys.executable, flow_command(None, ["resume", *arguments]))


@click.command(context_settings={"ignore_unknown_options": True})
@settings_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def flow(settings_file: Path | None, arguments: tuple[str, ...]) -> None:
    """Any other Metaflow command, such as `argo-workflows create` or `card view end`."""
    os.execv(sys.executable, flow_command(settings_file, arguments))
