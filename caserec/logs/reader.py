"""Streams files into DuckDB as Arrow, and keeps the lines that are not even rows.

DuckDB's own readers are not used: they cannot say which line a row came from, they take a cut-off
zstd file for a whole one, and they need an extension for S3.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError, require
from caserec.logs.database import first_line
from caserec.logs.files import LogFile, is_date_key
from caserec.logs.layouts import Layout, find_layout
from caserec.logs.limits import MAX_UNPARSED_LINES
from caserec.logs.records import Records, parse_csv, parse_json
from caserec.logs.text import Block, read_blocks

LINE_BITS = 40  # a row's origin is its file's number, then its line, in one integer
HALF_WRITTEN = "half-written end of the newest file"
_BATCH_ROWS = 122_880  # DuckDB's row group
_ENOUGH_LINES_TO_JUDGE = 100
# Arrow tells a file that merely stops early from a damaged one only in words.
_ENDS_EARLY = re.compile(r"Truncated compressed|magic bytes not found|Parquet file size is|^it ")


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    number: int
    file: LogFile
    layout: Layout

    @property
    def schema(self) -> pa.Schema:
        own = self.layout.schema
        keys = [key for key in self.file.partition if key not in own.names and not is_date_key(key)]
        return pa.schema([*own, *((key, pa.string()) for key in keys)])


class Reader:
    def __init__(self, files: Sequence[LogFile], settings: LogSettings) -> None:
        self.files = files
        self.bad_lines: dict[int, tuple[str, str]] = {}  # origin: reason, text
        self.last_lines: dict[int, int] = {}  # by file
        self._failure: CaserecError | None = None  # DuckDB would bury it in an error of its own
        self._settings = settings
        self._newest = max(range(len(files)), key=lambda number: (files[number].modified_ns, number))
        self._plain_text: list[LogFile] = []

    def parts(self, known_names: Collection[str]) -> list[Part]:
        parts = []
        for number, file in enumerate(self.files):
            try:
                parts.append(Part(number, file, find_layout(file, self._settings, known_names)))
            except (OSError, pa.ArrowInvalid) as error:
                self._cut_short(number, 1, error)
        self._plain_text = [part.file for part in parts if part.layout.kind == "csv" and not part.file.codec]
        return parts

    @contextmanager
    def explaining_errors(self, what: str) -> Iterator[None]:
        """For a query that scans a stream."""
        try:
            yield
        except duckdb.OutOfMemoryException:
            raise
        except duckdb.Error as error:
            raise self._failure or CaserecError(f"Cannot read {what}: {first_line(error)}") from None

    def stream(self, parts: Sequence[Part], names: Mapping[int, str]) -> "Stream":
        """The columns at these positions, under these names, and `_origin`."""
        fields = [parts[0].schema.field(position).with_name(name) for position, name in names.items()]
        return Stream(self, parts, list(names), pa.schema([*fields, ("_origin", pa.int64())]))

    def batches(
        self, parts: Sequence[Part], wanted: list[int], schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        try:
            for part in parts:
                for columns in self._columns(part, wanted):
                    yield from pa.table(columns, schema=schema).to_batches()
        except CaserecError as error:
            self._failure = error
            raise

    def _columns(self, part: Part, wanted: list[int]) -> Iterator[list[Any]]:
        own = [position for position in wanted if position < len(part.layout.schema)]
        read = self._parquet if part.layout.kind == "parquet" else self._text
        line = 0
        try:
            for records in read(part, own):
                start = part.number << LINE_BITS
                self.bad_lines |= {start + int(at): (reason, text[:200]) for at, reason, text in records.bad}
                columns = dict(zip(own, records.columns, strict=True))
                for position in set(wanted) - set(own):
                    value = part.file.partition[part.schema.names[position]]
                    columns[position] = pa.repeat(value, len(records.lines))
                line = self.last_lines[part.number] = int(records.lines.max(initial=line))
                yield [*(columns[position] for position in wanted), start + records.lines]
        except (OSError, pa.ArrowInvalid) as error:
            self._cut_short(part.number, line + 1, error)

    def _parquet(self, part: Part, wanted: list[int]) -> Iterator[Records]:
        names = [part.layout.schema.names[position] for position in wanted]
        with part.file.filesystem.open_input_file(part.file.path) as stream:
            row = 1
            file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
            for batch in file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                yield Records([batch[name] for name in names], np.arange(row, row + len(batch)), [])
                row += len(batch)

    def _text(self, part: Part, wanted: list[int]) -> Iterator[Records]:
        layout, above = part.layout, b""
        is_csv, skip = layout.kind == "csv", layout.lines_above_rows
        for block in read_blocks(part.file, self._settings.encoding, skip=skip, quoted=is_csv):
            if is_csv:
                records = parse_csv(block, layout.separator, len(layout.schema), wanted)
            else:
                records = parse_json(block, [layout.schema.names[position] for position in wanted])
            if not block.data.endswith(b"\n") and self._is_half_written(part, block, records, above):
                self._cut_short(part.number, block.first_line, None, block.data.decode())
                return
            self._refuse_mostly_unparsed(part, records)
            above = block.data
            yield records

    def _refuse_mostly_unparsed(self, part: Part, records: Records) -> None:
        """Bad lines cost Python time and memory, so a hopeless file is not read to its end."""
        mostly_bad = len(records.bad) > max(len(records.lines), 1000)
        hopeless = mostly_bad and self._settings.max_rejected_share < 0.5
        if hopeless or (records.bad and len(self.bad_lines) > MAX_UNPARSED_LINES):
            line, reason, text = records.bad[0]
            raise CaserecError(
                f"{part.file.name} has too many bad lines. Line {line}, {reason}: {text[:80]!r}"
            )

    def _is_half_written(self, part: Part, last: Block, records: Records, above: bytes) -> bool:
        """Editors leave off the last newline too, so its absence alone proves nothing."""
        if records.bad:
            return True
        if part.file not in self._plain_text or part.number != self._newest or not last.data.strip():
            return False
        others = (file for file in self._plain_text if file != part.file)
        if len(self.files) > 1 and not any(file.lacks_last_newline() for file in others):
            return True
        lines = [*above.rsplit(b"\n", 10 * _ENOUGH_LINES_TO_JUDGE)[1:-1], last.data]
        *usual, length = (len(line.rpartition(part.layout.separator.encode())[2]) for line in lines)
        return len(usual) >= _ENOUGH_LINES_TO_JUDGE and length < min(usual)

    def _cut_short(self, number: int, line: int, error: Exception | None, text: str = "") -> None:
        name = self.files[number].name
        if error and not _ENDS_EARLY.search(str(error)):
            raise CaserecError(f"Cannot read {name}: {first_line(error)}")
        cause = first_line(error) if error else f"it ends in the middle of line {line}"
        require(
            number == self._newest and (len(self.files) > 1 or not error),
            f"{name} is cut short ({cause}). Export it again, or leave it out.",
        )
        self.bad_lines[(number << LINE_BITS) + line] = (HALF_WRITTEN, text[:200] or cause)


@dataclass(frozen=True)
class Stream:
    """A table that DuckDB can scan any number of times, a block at a time."""

    _reader: Reader
    _parts: Sequence[Part]
    _wanted: list[int]
    _schema: pa.Schema

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = self._reader.batches(self._parts, self._wanted, self._schema)
        return pa.RecordBatchReader.from_batches(self._schema, batches).__arrow_c_stream__(requested_schema)
