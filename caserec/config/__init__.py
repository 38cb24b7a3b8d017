"""Typed settings. They are plain dataclasses, so that training needs no validation library."""

from dataclasses import dataclass, field

from caserec.config.logs import LogSettings


@dataclass(frozen=True)
class Settings:
    logs: LogSettings = field(default_factory=LogSettings)
