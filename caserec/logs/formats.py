"""The public datasets' formats: one file each in sql/formats/, described by its own comments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from caserec.logs.columns import plain
from caserec.logs.database import SQL_FOLDER


@dataclass(frozen=True)
class Format:
    name: str
    query: str  # turns `source` into one of the three shapes, under usual column names
    columns: tuple[str, ...]  # "-- columns:" all of these mark the format
    row: str | None  # "-- row:" for files with no header, a pattern for a row's tab-joined cells

    def has_columns(self, names: Sequence[str]) -> bool:
        return set(map(plain, self.columns)) <= set(map(plain, names))

    def has_row(self, cells: Sequence[str]) -> bool:
        return len(cells) == len(self.columns) and bool(self.row and re.match(self.row, "\t".join(cells)))


@cache
def known_formats() -> tuple[Format, ...]:
    formats = []
    for file in sorted((SQL_FOLDER / "formats").glob("*.sql")):
        query = file.read_text("utf-8")
        facts = dict(re.findall(r"^-- (columns|row): (.+)$", query, re.MULTILINE))
        formats.append(Format(file.stem, query, tuple(facts["columns"].split(", ")), facts.get("row")))
    return tuple(formats)
