"""The pandas face of a stored model. Registered models call `load_frame_predictor` by name: keep it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from caserec.serving.stored import StoredModel
from caserec.serving.tables import DEFAULT_K, Predictor
from caserec.serving.times import parse_time


@dataclass(frozen=True)
class FramePredictor:
    predictor: Predictor

    def __call__(self, frame: pd.DataFrame, params: Mapping[str, Any]) -> pd.DataFrame:
        table = pa.table({name: pa.array(column, from_pandas=True) for name, column in frame.items()})
        now = parse_time(params["now"]) if params.get("now") else None
        lists = self.predictor.predict(table, params.get("k", DEFAULT_K), now)
        return lists.to_pandas(use_threads=False)


def load_frame_predictor(folder: Path) -> FramePredictor:
    return FramePredictor(StoredModel(folder).predictor())
