"""The script that MLflow stores with a model and runs to load it."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


class CaseRecModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        # Last on the path: an installed caserec opens every older model, so it wins over this copy.
        if context.artifacts["code"] not in sys.path:
            sys.path.append(context.artifacts["code"])
        from caserec.serving.frames import load_frame_predictor

        self.frames = load_frame_predictor(Path(context.artifacts["stored"]))

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        return self.frames(model_input, params or {})


set_model(CaseRecModel())
