"""Writes lists as Parquet or CSV. The file appears whole or not at all."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from caserec.errors import require
from caserec.serving.tables import LIST_SCHEMA

# A spreadsheet runs these even in quotes. A sign or @ before one plain word, as in -1234 or @name,
# can call nothing, and is too common in real IDs to change.
_FORMULA = r"^([\t\r]|\s*=|\s*[-+@][\pL\pN_.-]*[^\pL\pN_.-])"


def check_destination(file: Path) -> None:
    require(file.suffix.lower() in (".parquet", ".csv"), f"{file} must end in .parquet or .csv.")
    require(file.parent.is_dir(), f"Cannot write {file}: there is no such folder.")


def write_lists(tables: Iterable[pa.Table], file: Path) -> int:
    """Returns how many cells had to be marked as text."""
    is_csv, marked = file.suffix.lower() == ".csv", 0
    # Beside the destination, so that the move is atomic; hidden, so that no reader of the folder sees it.
    with tempfile.TemporaryDirectory(prefix=".caserec-", dir=file.parent) as scratch:
        unfinished = Path(scratch) / file.name
        with (csv.CSVWriter if is_csv else pq.ParquetWriter)(str(unfinished), LIST_SCHEMA) as writer:
            for table in tables:
                for column in ("user_id", "item_id") if is_csv else ():
                    table, count = _mark_formulas(table, column)
                    marked += count
                writer.write_table(table)
        unfinished.replace(file)
    return marked


def _mark_formulas(table: pa.Table, column: str) -> tuple[pa.Table, int]:
    ids = table[column]
    is_formula = pc.match_substring_regex(ids, _FORMULA)
    safe = pc.if_else(is_formula, pc.binary_join_element_wise("'", ids, ""), ids)
    return table.set_column(table.column_names.index(column), column, safe), pc.sum(is_formula).as_py() or 0
