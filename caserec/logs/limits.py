"""Sizes past which a log is refused. docs/logs.md states them."""

MAX_LINE_CHARACTERS = 16_000_000
MAX_SLATE_SIZE = 100_000
MAX_UNPARSED_LINES = 2_000_000
MAX_ITEMS = 50_000_000
