"""The pandas face of a stored model. Registered models call `load_frame_predictor` by name: keep it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from caserec.histories import text_array
from caserec.serving.stored import StoredModel
from caserec.serving.tables import DEFAULT_K, LIST_SCHEMA, Predictor
from caserec.serving.times import parse_time


@dataclass(frozen=True)
class FramePredictor:
    predictor: Predictor

    def __call__(self, frame: pd.DataFrame, params: Mapping[str, Any]) -> pd.DataFrame:
        columns = {name: _plain(name, column.array) for name, column in frame.items()}
        now = parse_time(params["now"]) if params.get("now") else None
        lists = self.predictor.predict(columns, params.get("k", DEFAULT_K), now)
        if not len(lists["rank"]):  # pandas would not know text from other objects
            return LIST_SCHEMA.empty_table().to_pandas()
        return pd.DataFrame(lists, copy=False)


def _plain(name: str, column: pd.api.extensions.ExtensionArray) -> Any:
    if name == "clicked":
        return column.to_numpy("int64", na_value=-1)
    if name == "timestamp":
        return column.to_numpy("datetime64[us]").view("int64")
    return text_array(pa.array(column, from_pandas=True)).to_pylist()


def load_frame_predictor(folder: Path) -> FramePredictor:
    return FramePredictor(StoredModel(folder).predictor())
