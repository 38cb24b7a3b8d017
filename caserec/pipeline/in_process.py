"""The flow's steps, one after another in this process: for benchmarks, tests and debugging."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

from caserec.config import Settings
from caserec.pipeline.dispatch import open_job
from caserec.pipeline.files import FolderStore
from caserec.pipeline.intake import begin


def run_in_process(settings: Settings, scheduled: bool = False) -> dict[str, Any] | None:
    """The run's results, or None if a scheduled run had nothing to do."""
    with tempfile.TemporaryDirectory() as folder:
        store = FolderStore(Path(folder))
        plan = begin(settings, f"in-process/{uuid.uuid4().hex}", store, scheduled)
        job = open_job(plan, store)
        trend = job.prepare()
        trained = (trend, job.train_simulator(trend), job.pretrain(trend))
        shards = [job.augment(blocks, *trained) for blocks in job.plan_shards()]
        models = [*job.train_recommender(shards, *trained), *map(job.baseline, plan.baselines)]
        challenger, evaluation = job.evaluate(models, trained[1])
        return job.register(job.catch_up(challenger), evaluation)[0]
