"""The tuned settings as a TOML file that `caserec run --settings` takes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from caserec.config import BASELINES
from caserec.config.load import resolve_settings
from caserec.study.design import PAPER, Design, changed, table_of


def best_settings(design: Design, best: str) -> str:
    """Every departure from the preset: the study's own settings, with each family's best values."""
    settings = replace(design.settings, model=best if best in BASELINES else "caserec")
    for family, values in design.tuned.items():
        if family == PAPER:
            paper = settings.study.paper
            settings = changed(
                settings, "study", paper=paper | {"recommender": {**paper.get("recommender", {}), **values}}
            )
        else:
            settings = changed(settings, table_of(family), **values)
    preset = asdict(resolve_settings({"preset": settings.preset})) | {"preset": None}
    return "".join(f"{key} = {_toml(value)}\n" for key, value in _departures(asdict(settings), preset))


def _departures(values: Mapping[str, Any], base: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{key}", each) for key, each in _departures(value, base.get(name, {})))
        elif value != base.get(name):
            yield name, value


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items() if each is not None) + "}"
        )
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
