"""Tells from the start of a file what type it is and which columns it has."""

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from caserec.config.logs import LogSettings
from caserec.errors import require
from caserec.logs.columns import plain
from caserec.logs.files import LogFile
from caserec.logs.formats import known_formats
from caserec.logs.records import json_keys
from caserec.logs.text import open_text, read_blocks

_SEPARATORS = ",\t;|"
_HEAD_CHARACTERS = 100_000  # below the csv module's limit on a cell
_HEAD_LINES = 50


@dataclass(frozen=True)
class Layout:
    kind: Literal["parquet", "json", "csv"]
    schema: pa.Schema
    separator: str = ""
    lines_above_rows: int = 0


def find_layout(file: LogFile, settings: LogSettings, known_names: Collection[str]) -> Layout:
    """Raises OSError or ArrowInvalid for a file that is cut short."""
    with file.filesystem.open_input_file(file.path) as stream:
        if file.size and b"PAR1".startswith(stream.read(4)):
            return Layout("parquet", pq.read_schema(stream).remove_metadata())
    with open_text(file, settings.encoding) as stream:
        head = stream.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
    if not head.strip():
        raise OSError("it is empty")
    require(
        head.count("\0") < len(head) / 20 and head.count("\ufffd") < len(head) / 4,
        f"{file.name} is not CSV, JSON Lines or Parquet. Unpack an archive, save a spreadsheet as CSV, "
        "end a compressed file's name in .gz or .zst, or set logs.encoding.",
    )
    start = "".join(head[:1000].split())
    require(not start.startswith("[{"), f"{file.name} is one JSON array. Save it as JSON Lines.")
    if start.startswith("{") or re.match(r'(.*\n){1,3}\{"', head):
        keys = {key for block in read_blocks(file, settings.encoding) for key in json_keys(block)}
        layout = Layout("json", _all_text(sorted(keys)))
    else:
        layout = _csv_layout(head.split("\n")[:_HEAD_LINES], settings, known_names)
    if "\n" not in head and len(head) < _HEAD_CHARACTERS and (layout.lines_above_rows or not layout.schema):
        raise OSError("it ends within its first line")
    require(layout.schema, f"{file.name} is not JSON Lines: no line holds a whole object.")
    return layout


def _csv_layout(lines: list[str], settings: LogSettings, known_names: Collection[str]) -> Layout:
    readings = [
        (number, separator, [cell.strip() for cell in next(csv.reader([line], delimiter=separator))])
        for number, line in enumerate(lines)
        if line.strip()
        for separator in _SEPARATORS
    ]
    if settings.header:
        separator = next((mark for _, mark, cells in readings if len(cells) == len(settings.header)), ",")
        return Layout("csv", _all_text(settings.header), separator)

    def known(cells: list[str]) -> int:
        return len({plain(cell) for cell in cells} & set(known_names))

    # The header is the line with the most known names, which passes over any title.
    number, separator, names = max(readings, key=lambda reading: known(reading[2]))
    if known(names) < 2:
        for _, mark, cells in readings:
            for public in known_formats():
                if public.has_row(cells):
                    return Layout("csv", _all_text(public.columns), mark)
        number, separator, names = max(
            readings,
            key=lambda reading: (known(reading[2]) * (len(reading[2]) > 1), -reading[0], len(reading[2])),
        )
    return Layout("csv", _all_text(names), separator, number + 1)


def _all_text(names: Collection[str]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in names])
