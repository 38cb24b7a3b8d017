"""Finds the model that a command works on."""

from caserec.config import Settings
from caserec.errors import CaserecError
from caserec.tracking.registry import Registry
from caserec.tracking.store import connect


def open_registry(settings: Settings) -> Registry:
    """Not `settings.model_name`, by which a command with no logs would mean the demo."""
    return Registry(connect(), settings.registry.model)


def champion_of(registry: Registry) -> str:
    if version := registry.champion():
        return version
    demo = f"{registry.name}-demo"
    advice = "Train one with `caserec run --logs FILES`"
    if registry.versions():
        advice = "None of its versions passed the gate. Train another with `caserec run --logs FILES`"
    if Registry(registry.client, demo).champion():
        advice += f", or use the demo's with `--model {demo}`"
    raise CaserecError(f"The model {registry.name} has no champion. {advice}.")
