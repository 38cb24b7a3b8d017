"""Small logs, and ways to write them."""

import csv
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from caserec.config.logs import LogSettings

T = 1_710_500_000  # 2024-03-15 10:53:20 UTC
HEADER = ("user_id", "item_id", "clicked", "timestamp")
ROWS = [("u1", "007", 1, T), ("u1", "7", 0, T + 1), ("ü2", "1e5", 0, T + 60), ("ü2", "007", 1, T + 86_400)]


def log_settings(values):
    return TypeAdapter(LogSettings).validate_python(values, extra="forbid")


def as_csv(rows, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows] if header else rows)
    return text.getvalue()


def as_jsonl(rows, header=HEADER):
    return "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def as_parquet(rows, header=HEADER):
    return table_as_parquet(dict(zip(header, map(list, zip(*rows, strict=True)), strict=True)))


def table_as_parquet(columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()


def compressed(text, codec):
    return pa.compress(text.encode(), codec, asbytes=True)


def busy_log(size=1000, users=50, seed=0):
    """A row a second, every third one clicked."""
    draw = random.Random(seed)
    return [
        (f"u{draw.randrange(users)}", f"i{draw.randrange(200)}", int(n % 3 == 0), T + n) for n in range(size)
    ]
