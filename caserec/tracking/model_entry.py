"""The script that MLflow stores with a model and runs to load it."""

import sys
import warnings
from pathlib import Path

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

# MLflow asks for type hints on `predict`, and would then use them in place of the model's signature.
warnings.filterwarnings("ignore", ".*Add type hints to the `predict` method")


class CaseRecModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        # Last on the path: an installed caserec opens every older model, so it wins over this copy.
        if context.artifacts["code"] not in sys.path:
            sys.path.append(context.artifacts["code"])
        from caserec.serving.frames import load_frame_predictor

        self.frames = load_frame_predictor(Path(context.artifacts["stored"]))

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        return self.frames(model_input, params or {})


set_model(CaseRecModel())
