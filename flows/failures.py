"""What a failed step tells MLflow and its user."""

import os

from caserec.errors import CaserecError


def report_step_failure(run_id: str | None, step: str, error: BaseException) -> str | None:
    """Marks the MLflow run, if there is one yet. Returns a line for the user, or None for a bug."""
    line = _explain(error)
    if run_id:
        from caserec.tracking.runs import report_failure

        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"  # MLflow may be what failed
        report_failure(run_id, f"{step}: {line or error}")
    return line


def _explain(error: BaseException) -> str | None:
    if isinstance(error, CaserecError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "The run was stopped. `resume` carries on from here."
    from caserec.tracking.failures import explaining_failures

    try:
        with explaining_failures():
            raise error
    except CaserecError as explained:
        return f"{explained} (`resume` carries on from here.)"
    except Exception:
        return None
