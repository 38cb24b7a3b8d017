"""MLflow's failures, as the one line that an operator needs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from caserec.errors import CaserecError

_MAX_LENGTH = 300
_URL_PASSWORD = re.compile(r"(?<=://)[^/@\s]+@")


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Also a decorator."""
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        raise CaserecError(
            f"MLflow failed; check MLFLOW_TRACKING_URI and its store. {one_line(error)}"
        ) from None
    except OSError as error:  # a full disk, or an artifact store out of reach
        raise CaserecError(f"A file cannot be read or written. {one_line(error)}") from None


def one_line(error: Exception) -> str:
    return _URL_PASSWORD.sub("", " ".join(str(error).split()))[:_MAX_LENGTH] or type(error).__name__
