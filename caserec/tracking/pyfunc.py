"""A stored model as an MLflow pyfunc, with its signature and an example."""

import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

import caserec
from caserec.serving.stored import StoredModel
from caserec.serving.tables import DEFAULT_K, Predictor

_OPTIONAL = {"timestamp": "datetime", "slate_id": "string", "feedback": "string", "role": "string"}
_OUTPUT = {
    "user_id": "string",
    "rank": "long",
    "item_id": "string",
    "score": "double",
    "click_probability": "double",
}
SIGNATURE = ModelSignature(
    Schema(
        [ColSpec("string", "user_id"), ColSpec("string", "item_id"), ColSpec("long", "clicked")]
        + [ColSpec(kind, name, required=False) for name, kind in _OPTIONAL.items()]
    ),
    Schema([ColSpec(kind, name) for name, kind in _OUTPUT.items()]),
    ParamSchema([ParamSpec("k", "long", DEFAULT_K), ParamSpec("now", "string", "")]),
)
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "safetensors", "torch")


def log_pyfunc(stored: StoredModel, run_id: str, name: str) -> str:
    """Returns the logged model's ID."""
    snapshot = stored.latest_snapshot()
    items = snapshot.items.decode(snapshot.clicks[-1].argsort()[-2:])
    example = pd.DataFrame({"user_id": "example", "item_id": items, "clicked": [0, 1][: len(items)]})
    with tempfile.TemporaryDirectory() as scratch, mlflow.start_run(run_id), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*integer column")
        code, folder = Path(scratch) / "code", Path(scratch) / "stored"
        shutil.copytree(
            Path(caserec.__file__).parent, code / "caserec", ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copytree(stored.folder, folder)
        return mlflow.pyfunc.log_model(
            name=name,
            python_model=str(Path(__file__).with_name("model_entry.py")),
            artifacts={"stored": str(folder), "code": str(code)},
            signature=SIGNATURE,
            input_example=example,
            # A local version such as +cpu cannot be installed from PyPI.
            pip_requirements=[f"{package}=={version(package).split('+')[0]}" for package in _REQUIREMENTS],
        ).model_id


def load_back(uri: str) -> Predictor:
    """Load a model as its users will, and have it answer its own example."""
    model = mlflow.pyfunc.load_model(uri)
    model.predict(model.input_example)
    return model.unwrap_python_model().frames.predictor
