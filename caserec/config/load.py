"""Settings from a preset, a TOML file and command-line options, in rising priority."""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache, reduce
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from caserec.config import Settings
from caserec.config.presets import PRESETS
from caserec.errors import CaserecError, require


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise CaserecError(f"The settings file is not valid TOML: {error}") from None


def load_settings(file: Path | None) -> Settings:
    try:
        return resolve_settings(parse_toml(file.read_text("utf-8")) if file else {})
    except UnicodeDecodeError:
        raise CaserecError(f"{file} is not UTF-8 text, which TOML must be. Save it as UTF-8.") from None


def resolve_settings(*layers: Mapping[str, Any]) -> Settings:
    """Later layers win, and all of them win over the preset that they name."""
    chosen: dict[str, Any] = reduce(_merged, layers, {})
    preset = chosen.get("preset", "default")
    require(preset in list(PRESETS), f"settings: preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    values = reduce(_merged, (PRESETS[preset], chosen), asdict(Settings()))
    try:
        return _adapter().validate_python(values, extra="forbid")
    except ValidationError as error:
        raise CaserecError("settings: " + "; ".join(map(_describe, error.errors()))) from None
    except CaserecError as error:
        raise CaserecError(f"settings: {error}") from None


@cache
def _adapter() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


def _merged(base: dict[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_tables else value
    return merged


def _describe(error: Any) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] == "unexpected_keyword_argument":
        return f"there is no setting {where}"
    return f"{where} = {error['input']!r}: {error['msg'].lower()}"
