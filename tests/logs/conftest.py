from collections import namedtuple
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from caserec.logs import ingest
from tests.logs.samples import log_settings

Row = namedtuple("Row", "user item clicked time")


@dataclass
class Result:
    """What ingest wrote, read back as training reads it."""

    folder: Path
    profile: dict

    def table(self, name="impressions"):
        return pa.ipc.open_file(pa.memory_map(str(self.folder / f"{name}.arrow"))).read_all()

    def column(self, name):
        return self.table()[name].to_pylist()

    @property
    def rows(self):
        """In stored order, with times in seconds."""
        users, table = self.table("users"), self.table()
        owners = np.repeat(users["user_id"].to_pylist(), np.diff(users["end"].to_numpy(), prepend=0)).tolist()
        items = self.table("items")["item_id"].take(table["item"]).to_pylist()
        times = (
            (table["time"].to_numpy() / 1e6).tolist() if "time" in table.schema.names else [None] * len(table)
        )
        return list(map(Row, owners, items, self.column("clicked"), times))

    @property
    def dropped(self):
        return {reason["reason"]: reason["rows"] for reason in self.profile["dropped"]}

    def lines(self, reason):
        (found,) = (entry for entry in self.profile["dropped"] if entry["reason"] == reason)
        return [example["line"] for example in found["examples"]]


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        file = tmp_path / "in" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write


@pytest.fixture
def read(tmp_path):
    """Ingests paths. Keywords are ingest's own, or `[logs]` settings as a TOML file would give them."""
    numbers = count()

    def read(*logs, random_logs=(), seed=0, trained_until=None, for_training=False, **settings):
        folder = tmp_path / f"out{next(numbers)}"
        profile = ingest(
            list(map(str, logs)),
            folder,
            log_settings(settings),
            random_logs=list(map(str, random_logs)),
            seed=seed,
            trained_until=trained_until,
            for_training=for_training,
        )
        return Result(folder, profile)

    return read
