"""An ingested log, memory-mapped, and the views of it that each split allows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from caserec.histories import Histories, Vocabulary

TRAIN, VALIDATION, TEST = 0, 1, 2
FEATURES_FILE = "features.arrow"
FILES = ("impressions.arrow", "users.arrow", "items.arrow", "profile.json", FEATURES_FILE)


def read_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


@dataclass(frozen=True)
class Dataset:
    histories: Histories  # one per user, in the order of `users`
    users: Vocabulary
    items: Vocabulary
    split: np.ndarray
    random: np.ndarray
    profile: dict[str, Any]
    features: pa.Table | None = None  # item_id, tags, numbers, vector
    propensity: np.ndarray | None = None  # the chance that a row's slate would hold its item; NaN if unknown

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.open({name: folder / name for name in FILES if (folder / name).exists()})

    @classmethod
    def open(cls, files: Mapping[str, Path]) -> Self:
        table, users = read_table(files["impressions.arrow"]), read_table(files["users.arrow"])
        columns = {name: table[name].to_numpy() for name in table.column_names}
        for flag in ("clicked", "opens_slate", "random"):
            columns[flag] = columns[flag].view(bool)
        split, random = columns.pop("split"), columns.pop("random")
        propensity = columns.pop("propensity", None)
        return cls(
            Histories.from_lengths(np.diff(users["end"].to_numpy(), prepend=0), **columns),
            Vocabulary(users["user_id"]),
            Vocabulary(read_table(files["items.arrow"])["item_id"]),
            split,
            random,
            json.loads(files["profile.json"].read_text("utf-8")),
            read_table(files[FEATURES_FILE]) if FEATURES_FILE in files else None,
            propensity,
        )

    @property
    def split_by_time(self) -> bool:
        return bool(self.profile["split"]["by"] == "time")

    @cached_property
    def training(self) -> Histories:
        """Each user's training rows, which always come first in a history."""
        trains = self.split == TRAIN
        end = self.histories.start + np.add.reduceat(trains, self.histories.start, dtype=np.int64)
        histories = replace(self.histories, end=end, target=trains & ~self.random)
        if self.split_by_time and histories.feedback_time is not None:
            settled = histories.feedback_time < self.profile["split"]["validation_from"]
            histories = replace(
                histories,
                clicked=histories.clicked & settled,
                feedback=histories.feedback * settled,
                target=trains & ~self.random & settled,
            )
        return histories.select(histories.lengths > 0)

    def with_targets(self, rows: np.ndarray) -> Histories:
        """Whole histories, of which only the marked, logged rows are to be predicted."""
        return replace(self.histories, target=rows & ~self.random)

    def owners(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.histories.end, rows, side="right")
