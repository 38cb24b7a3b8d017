"""The connection to MLflow: `MLFLOW_TRACKING_URI`, or a SQLite file in the working folder."""

import hashlib
import os
import tempfile
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient

from caserec.errors import require

DEFAULT_URI = "sqlite:///mlflow.db"
_SQLITE = "sqlite:///"


def tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
    file = _sqlite_file(uri)
    # MLflow caches stores by URI, so a relative one would outlive a change of folder.
    return f"{_SQLITE}{file}" if file else uri


def store_lock() -> FileLock:
    """Held while a process on this machine creates something that must exist once, or moves an alias."""
    uri = tracking_uri()
    file = (
        _sqlite_file(uri)
        or Path(tempfile.gettempdir()) / f"caserec-{hashlib.sha256(uri.encode()).hexdigest()[:16]}"
    )
    return FileLock(f"{file}.lock", is_singleton=True)


def connect(create: bool = False) -> MlflowClient:
    uri = tracking_uri()
    file = _sqlite_file(uri)
    if file and not file.exists():
        require(
            create, f"There is no MLflow store at {file}. Run `caserec run` here, or set MLFLOW_TRACKING_URI."
        )
        with store_lock():
            if not file.exists():
                # A store whose creation is interrupted or raced never opens again, so it appears whole.
                unfinished = file.with_name(f"{file.name}.{os.getpid()}.new")
                unfinished.unlink(missing_ok=True)  # containers reuse process IDs
                MlflowClient(f"{_SQLITE}{unfinished}").search_experiments(max_results=1)
                unfinished.replace(file)
    mlflow.set_tracking_uri(uri)
    return MlflowClient(uri)


def _sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(_SQLITE)).absolute() if uri.startswith(_SQLITE) and "?" not in uri else None
