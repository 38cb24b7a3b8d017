"""Picks what each step does under a plan. A run visits every step, and an idle one must not load torch."""

from collections.abc import Callable
from functools import cached_property
from html import escape
from typing import Any

from caserec.pipeline.files import FileStore
from caserec.pipeline.plan import Plan

Step = Callable[..., Any]


class _PlannedJob:
    """Has the methods of `Job`, which it imports only for a step that has work to do."""

    def __init__(self, plan: Plan, store: FileStore) -> None:
        self.plan, self.store = plan, store

    @cached_property
    def _job(self) -> Any:
        from caserec.pipeline.job import Job

        return Job(self.plan, self.store)

    def __getattr__(self, step: str) -> Any:
        return _idle_steps(self.plan).get(step) or getattr(self._job, step)


def open_job(plan: Plan, store: FileStore) -> Any:
    return _PlannedJob(plan, store)


def _idle_steps(plan: Plan) -> dict[str, Step]:
    steps: dict[str, Step] = {}
    if plan.skipped or plan.warm or plan.settings.augmentation.strategy == "none":
        steps |= {"plan_shards": _giving([[]]), "augment": _giving(None)}
    if plan.skipped or plan.warm:  # a warm run's `catch_up` does most of its work, on the newest rows
        steps |= dict.fromkeys(("prepare", "train_simulator"), _giving(b""))
        steps["train_recommender"] = lambda shards, trend, simulator, pretrained: [pretrained]
    if plan.skipped:
        steps |= dict.fromkeys(("pretrain", "baseline", "catch_up"), _giving(None))
        steps |= {
            "evaluate": _giving((None, None)),
            "register": _giving((None, f"<p>{escape(plan.skipped)}</p>")),
        }
    return steps


def _giving(output: Any) -> Step:
    return lambda *inputs: output
