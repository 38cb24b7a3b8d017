"""Settings from a preset, a TOML file and command-line overrides, in rising priority."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from caserec.config import Settings
from caserec.errors import CaserecError


def parse_settings(values: Mapping[str, Any]) -> Settings:
    try:
        return TypeAdapter(Settings).validate_python(values, extra="forbid")
    except ValidationError as error:
        raise CaserecError(str(error)) from None


def load_settings(file: Path | None) -> Settings:
    return parse_settings(tomllib.loads(file.read_text("utf-8-sig")) if file else {})
