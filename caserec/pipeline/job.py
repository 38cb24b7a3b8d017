"""The flow's steps after ingest, as plain methods. Bytes and JSON go in and out, so any machine can run one.

MLflow is imported only by the steps that talk to it: the import takes longer than some steps do.
"""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from caserec.dataset import FILES, Dataset
from caserec.demo import World
from caserec.evaluation.gate import Verdict
from caserec.histories import Histories
from caserec.pipeline import fitting, rounds
from caserec.pipeline.catch_up import catch_up, warm_start
from caserec.pipeline.comparison import compare
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.files import FileStore
from caserec.pipeline.fitting import Fitted
from caserec.pipeline.plan import Plan
from caserec.pipeline.succession import judge
from caserec.serving.stored import StoredModel
from caserec.storage import pack, pack_histories, pack_trend, unpack, unpack_histories, unpack_trend

_TRAINED_AT_ONCE = 3  # the simulator, the recommender and SASRec


class Job:
    def __init__(self, plan: Plan, store: FileStore) -> None:
        self.plan, self.store = plan, store

    @cached_property
    def experiment(self) -> Experiment:
        files = {name: file for name in FILES if (file := self.store.get(f"dataset/{name}"))}
        return Experiment(Dataset.open(files), self.plan.settings)

    @contextmanager
    def champion(self) -> Iterator[StoredModel | None]:
        if not self.plan.champion:
            yield None
            return
        from caserec.tracking.registry import Registry
        from caserec.tracking.store import connect

        with tempfile.TemporaryDirectory() as scratch:
            registry = Registry(connect(), self.plan.settings.model_name)
            yield StoredModel(registry.download(self.plan.champion, Path(scratch)))

    def prepare(self) -> bytes:
        """The trend model, which the simulator and the recommender share."""
        _share_cores()
        settings = self.plan.settings
        needed = settings.recommender.reads_context or settings.simulator.reads_context
        return pack_trend(self.experiment.fit_trend() if needed else None)

    def train_simulator(self, trend: bytes) -> bytes:
        _share_cores()
        return fitting.fit_simulator(self.experiment, unpack_trend(trend)).pack()

    def pretrain(self, trend: bytes) -> bytes:
        if self.plan.warm:
            with self.champion() as champion:
                assert champion is not None
                return warm_start(self.experiment, champion).pack()
        _share_cores()
        return fitting.pretrain(self.experiment, unpack_trend(trend)).pack()

    def plan_shards(self) -> list[list[int]]:
        return rounds.plan_shards(self.experiment)

    def augment(self, blocks: list[int], trend: bytes, simulator: bytes, pretrained: bytes) -> bytes:
        _share_cores()
        generated = self._augmenter(trend, simulator).counterfactuals(
            Fitted.unpack(pretrained).network, 1, blocks
        )
        return pack_histories(Histories.concatenate(generated))

    def train_recommender(
        self, shards: Sequence[bytes | None], trend: bytes, simulator: bytes, pretrained: bytes
    ) -> list[bytes]:
        first_round = [unpack_histories(shard) for shard in shards if shard]
        models = rounds.train_rounds(
            self._augmenter(trend, simulator), Fitted.unpack(pretrained), first_round, self.store
        )
        return [model.pack() for model in models]

    def _augmenter(self, trend: bytes, simulator: bytes) -> rounds.Augmenter:
        return rounds.Augmenter(self.experiment, Fitted.unpack(simulator).network, unpack_trend(trend))

    def baseline(self, name: str) -> bytes:
        _share_cores()
        return fitting.fit_baseline(self.experiment, name).pack()

    def evaluate(self, models: Sequence[bytes], simulator: bytes) -> tuple[bytes, bytes]:
        """The challenger, and the evaluation: its results, its test ranks and the gate's verdict."""
        truth = World().click_probability if self.plan.settings.is_demo else None
        fitted_simulator = Fitted.unpack(simulator) if simulator else None
        comparison = compare(self.experiment, list(map(Fitted.unpack, models)), fitted_simulator, truth)
        with self.champion() as champion:
            verdict = judge(self.experiment, comparison, champion)
        values = {"results": comparison.results, "verdict": asdict(verdict)}
        return comparison.challenger.pack(), pack(
            values, {"test_ranks": comparison.test_ranks[comparison.challenger.name]}
        )

    def catch_up(self, challenger: bytes) -> bytes:
        return catch_up(self.experiment, Fitted.unpack(challenger), self.plan.warm).pack()

    def register(self, challenger: bytes, evaluation: bytes) -> tuple[dict[str, Any], str]:
        """The run's results, whole, and its HTML report."""
        from caserec.pipeline.recording import record_results
        from caserec.pipeline.release import release
        from caserec.report import render_report
        from caserec.tracking.runs import Run

        values, arrays, _ = unpack(evaluation)
        run, verdict = Run.open(self.plan.run_id), Verdict(**values["verdict"])
        record_results(run, values["results"])
        outcome = release(
            self.plan, self.experiment, Fitted.unpack(challenger), arrays["test_ranks"], verdict
        )
        results = values["results"] | {"registration": outcome, "profile": self.experiment.dataset.profile}
        run.attach_json("results.json", results)
        report = render_report(results)
        run.attach_text("report.html", report)
        run.finish()
        return results, report


def _share_cores() -> None:
    """Steps that run side by side would otherwise each take every core, and all be slower."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(torch.get_num_threads() // _TRAINED_AT_ONCE, 1))
