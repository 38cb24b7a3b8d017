"""A flow's settings, from its file and its options. Mistakes are reported before any step starts."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from metaflow import FlowMutator, Parameter
from metaflow._vendor import click

from caserec.config import Settings
from caserec.errors import CaserecError


@contextmanager
def refusals() -> Iterator[None]:
    """Metaflow's own way to print an error takes three lines, and drops each `*` of a glob or a cron line."""
    try:
        yield
    except CaserecError as error:
        sys.exit(f"Error: {error}")


def command() -> list[str]:
    """What follows the top-level options on the flow's command line, such as `argo-workflows create`."""
    context = click.get_current_context(silent=True)
    return getattr(context.find_root(), "saved_args", []) if context else []


def parse_settings(text: str) -> dict[str, Any]:
    from caserec.config.load import parse_toml

    with refusals():
        # Metaflow hands the values to its tasks as JSON, which has no dates.
        return json.loads(json.dumps(parse_toml(text), default=str))


def file_values(flow: Any) -> Mapping[str, Any]:
    """Under `resume`, this is the file of the first run."""
    return dict(flow.configs)["settings"]


def settings_from(file: Mapping[str, Any], option: Callable[[str], Any]) -> Settings:
    from caserec.config.load import resolve_settings

    def given(*names: str) -> dict[str, Any]:
        return {name: option(name) for name in names if option(name) not in (None, (), [])}

    tables = {"inputs": given("logs", "random_logs", "items"), "augmentation": given("strategy")}
    return resolve_settings(file, given("seed", "preset") | {name: t for name, t in tables.items() if t})


def paths_parameter(name: str, description: str) -> Parameter:
    return Parameter(name, multiple=True, callback=_paths_from_scheduler, help=description)


def _paths_from_scheduler(context: Any, option: Any, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Argo and Step Functions pass a path or a JSON list in a variable, which click splits at spaces."""
    text = os.environ.get(f"METAFLOW_INIT_{option.name.upper()}")
    if not text:
        return paths
    try:
        listed = json.loads(text)
    except json.JSONDecodeError:
        return (text,)
    return tuple(listed) if isinstance(listed, list) else (text,)


class Checked(FlowMutator):
    """Resolves the settings as `start` will, as soon as the whole command line is known."""

    def mutate(self, flow: Any) -> None:
        with refusals():
            if command()[:1] == ["run"]:
                settings_from(file_values(flow), click.get_current_context().params.get)
