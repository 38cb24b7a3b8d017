"""Parses a block of CSV or JSON Lines into text columns, keeping each record's line number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from caserec.logs.database import Database, sql_text
from caserec.logs.text import Block

BadLine = tuple[int, str, str]  # line, reason, text

WRONG_WIDTH = "wrong number of cells"
UNCLOSED_QUOTE = "inside a quote that is not closed"
NOT_JSON = "not a JSON object"


@dataclass(frozen=True)
class Records:
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    bad: list[BadLine]


def parse_csv(block: Block, separator: str, width: int, wanted: Sequence[int]) -> Records:
    ragged: dict[int, str] = {}

    def set_aside(row: csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    has_quotes = b'"' in block.data
    table = csv.read_csv(
        pa.BufferReader(block.data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block.data) + 1),
        csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=names if has_quotes else [names[position] for position in wanted],
            check_utf8=False,
        ),
    )
    if not ragged and table.num_rows == block.lines:
        lines = np.arange(block.first_line, block.first_line + block.lines)
        return Records([table[names[position]] for position in wanted], lines, [])

    # Records and lines no longer count alike: some records are gone, and some may span lines.
    parsed = np.ones(table.num_rows + len(ragged), bool)
    parsed[list(ragged)] = False
    breaks = _count(table, "\n")
    spans = np.ones(len(parsed), np.int64)
    spans[parsed] += breaks
    spans[list(ragged)] += np.array([text.count("\n") for text in ragged.values()], np.int64)
    starts = np.cumsum(spans) - spans
    # A stray quote swallows whole rows, which prose, with its space after each comma, does not resemble.
    cell = f"([^{separator}\\n ][^{separator}\\n]*)?"
    rows_inside = _count(table, f"(?m)\\n{cell}([{separator}]{cell}){{{min(width - 1, 999)}}}$")
    runaway = (rows_inside > 0) & (rows_inside >= breaks - 1)
    parsed[np.flatnonzero(parsed)[runaway]] = False
    texts = block.data.decode().split("\n")
    bad = [
        (block.first_line + line, UNCLOSED_QUOTE if spans[record] > 1 else WRONG_WIDTH, text)
        for record in np.flatnonzero(~parsed)
        for line, text in enumerate(texts[starts[record] : starts[record] + spans[record]], starts[record])
        if text.strip(separator + " \t")
    ]
    table = table.filter(pa.array(~runaway))
    return Records([table[names[position]] for position in wanted], block.first_line + starts[parsed], bad)


def _count(table: pa.Table, pattern: str) -> np.ndarray:
    return np.sum([pc.count_substring_regex(column, pattern).to_numpy() for column in table.columns], axis=0)


def json_keys(block: Block) -> list[str]:
    with _cursor_on(block) as cursor:
        return [key for (key,) in cursor.execute(sql_text("read/json_keys")).fetchall()]


def parse_json(block: Block, keys: Sequence[str]) -> Records:
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    with _cursor_on(block) as cursor:
        table = cursor.sql(sql_text("read/json_cells"), params={"pointers": pointers}).to_arrow_table()
    good = table.filter(table["cells"].is_valid())
    bad = table.filter(table["cells"].is_null())
    return Records(
        [pc.list_element(good["cells"], position) for position in range(len(keys))],
        good["line"].to_numpy(),
        [(row["line"], NOT_JSON, row["text"]) for row in bad.to_pylist()],
    )


@cache
def _json_database() -> Database:
    """Blocks are parsed while the main database waits for them, so they need one of their own."""
    return Database(threads="1")


def _cursor_on(block: Block) -> duckdb.DuckDBPyConnection:
    texts = pc.split_pattern(pa.array([block.data], pa.string()), "\n").flatten()
    lines = np.arange(block.first_line, block.first_line + len(texts))
    return _json_database().connection.cursor().register("lines", pa.table({"line": lines, "text": texts}))
