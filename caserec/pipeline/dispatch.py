"""Picks the job for a plan. A run with nothing to do still visits every step, so it must not load torch."""

from collections.abc import Callable
from html import escape
from typing import Any

from caserec.pipeline.files import FileStore
from caserec.pipeline.plan import Plan


class IdleJob:
    def __init__(self, reason: str) -> None:
        self.outputs: dict[str, Any] = {
            "plan_shards": [[]],
            "train_recommender": [],
            "evaluate": (None, None),
            "register": (None, f"<p>{escape(reason)}</p>"),
        }

    def __getattr__(self, step: str) -> Callable[..., Any]:
        return lambda *inputs: self.outputs.get(step)


def open_job(plan: Plan, store: FileStore) -> Any:
    if plan.skipped:
        return IdleJob(plan.skipped)
    from caserec.pipeline.job import Job, WarmJob

    return (WarmJob if plan.warm else Job)(plan, store)
