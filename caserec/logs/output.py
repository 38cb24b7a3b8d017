"""Writes the cleaned rows as Arrow files that memory-map without a copy, and fingerprints them."""

import hashlib
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from caserec.logs.clean import Cleaned
from caserec.logs.database import Database

_BATCH_ROWS = 1 << 16
_FLAGS = ("clicked", "feedback", "opens_slate", "random", "split")


def write_arrow(database: Database, folder: Path, rows: int, cleaned: Cleaned) -> str:
    """Returns the fingerprint."""
    digest = hashlib.sha256()
    for name in ("users", "items"):
        table = database.query(f"output/{name}").to_arrow_table().combine_chunks()
        with pa.ipc.new_file(str(folder / f"{name}.arrow"), table.schema) as writer:
            writer.write(table)
        _, offsets, characters = table.column(0).chunk(0).buffers()
        lengths = np.frombuffer(offsets, "<i4", len(table) + 1)
        digest.update(lengths.data)
        digest.update(characters[: int(lengths[-1])])

    fields = [("item", pa.int32()), *((name, pa.uint8()) for name in _FLAGS)]
    fields += [("time", pa.int64())] * cleaned.timed
    fields += [("feedback_time", pa.int64())] * cleaned.has_feedback_time
    fields += [("propensity", pa.float32())] * cleaned.has_propensity
    total = slates = 0
    with _blank_file(folder / "impressions.arrow", pa.schema(fields), rows) as (file, positions):
        for batch in database.query("output/impressions").to_arrow_reader(_BATCH_ROWS):
            columns = {name: batch[name].to_numpy() for name in ("user", *positions)}
            for name in positions:
                file.seek(positions[name])
                positions[name] += file.write(columns[name].data)
            if not cleaned.timed:  # a slate's number stands in for its time
                columns["time"] = slates + np.cumsum(columns["opens_slate"], dtype=np.int64)
                slates = int(columns["time"][-1])
            total += _sum_of_row_hashes(columns)
    digest.update(f"{rows} {total % 2**64}".encode())
    return digest.hexdigest()[:32]


def write_parquet(database: Database, file: Path) -> None:
    rows = database.query("output/readable").to_arrow_reader(_BATCH_ROWS)
    at = rows.schema.get_field_index
    schema = rows.schema
    for name in ("timestamp", "feedback_timestamp"):
        schema = schema.set(at(name), pa.field(name, pa.timestamp("us", "UTC")))
    with pq.ParquetWriter(file, schema) as writer:
        for batch in rows:
            writer.write(batch.cast(schema))


@contextmanager
def _blank_file(path: Path, schema: pa.Schema, rows: int) -> Iterator[tuple[BinaryIO, dict[str, int]]]:
    """A one-batch file of zeros, open for filling in, and where each column starts.

    Arrow writes a batch only whole. Read-only anonymous pages cost no memory, so those are what it gets.
    """
    zeros = pa.py_buffer(mmap.mmap(-1, rows * 8, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ))
    columns = [
        pa.Array.from_buffers(kind, rows, [None, zeros[: rows * kind.byte_width]]) for kind in schema.types
    ]
    with pa.ipc.new_file(str(path), schema) as writer:
        writer.write(pa.record_batch(columns, schema=schema))
    with pa.memory_map(str(path)) as mapped:
        whole = mapped.read_buffer()
        batch = pa.ipc.open_file(whole).get_batch(0)
        positions = {name: batch[name].buffers()[1].address - whole.address for name in schema.names}
    with path.open("r+b") as file:
        yield file, positions


def _sum_of_row_hashes(columns: dict[str, np.ndarray]) -> int:
    """A sum ignores the seeded order within slates. DuckDB's hash() may change between versions."""
    time = columns["time"]
    outcome = columns["feedback"].astype(np.int64) << 2 | columns["clicked"] << 1 | columns["random"]
    if "feedback_time" in columns:
        outcome |= (columns["feedback_time"] - time) << 10
    words = [columns["user"].astype(np.int64) << 32 | columns["item"], time, outcome]
    if "propensity" in columns:
        words.append(np.nan_to_num(columns["propensity"]).astype(np.float64))
    state = np.zeros(len(time), np.uint64)
    for word in words:
        state += word.view(np.uint64)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
        state ^= state >> np.uint64(31)
    return int(state.sum())
