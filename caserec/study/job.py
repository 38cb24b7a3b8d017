"""The study flow's steps, as plain methods. They hand each other nothing but the plan and kept pieces."""

import hashlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from caserec.config import Settings
from caserec.config.load import resolve_settings
from caserec.dataset import FILES, Dataset
from caserec.demo import World
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.files import FileStore
from caserec.pipeline.progress import say
from caserec.study import search
from caserec.study.bench import Bench
from caserec.study.best_settings import best_settings
from caserec.study.cost import announce
from caserec.study.design import Design, Row
from caserec.study.fits import Fitter
from caserec.study.pieces import Piece, Pieces
from caserec.study.results import gather


def begin(settings: Settings, flow_run: str, files: FileStore, kept: FileStore) -> dict[str, Any]:
    """Ingests the logs, opens the MLflow run, and says what the study will cost. Returns its plan."""
    from caserec.pipeline.intake import build_dataset, describe, record_dataset, write_demo
    from caserec.tracking.runs import Run

    Design(settings, timed=True)  # its mistakes, before the wait for ingest
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "dataset"
        inputs = write_demo(Path(scratch)) if settings.is_demo else settings.inputs
        profile = build_dataset(inputs, settings, folder).profile
        say(describe(profile))
        design = Design(settings, profile["last_time"] is not None)
        pieces = Pieces(kept, _digest(folder, profile))
        announce(design, pieces, profile)
        run = Run.parent(settings.registry.experiment, flow_run)
        record_dataset(run, settings, folder, profile)
        for name in FILES:
            if (folder / name).exists():
                files.put(f"dataset/{name}", folder / name)
    return {"settings": asdict(settings), "run_id": run.id, "timed": design.timed, "dataset": pieces.dataset}


def _digest(folder: Path, profile: dict[str, Any]) -> str:
    """The fingerprint will not do: it leaves out the split, the order within slates and the item features."""
    digest = hashlib.sha256(json.dumps(profile["split"], sort_keys=True).encode())
    for file in sorted(folder.glob("*.arrow")):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class StudyJob:
    plan: Mapping[str, Any]
    files: FileStore  # this run's
    kept: FileStore  # every run's

    @cached_property
    def design(self) -> Design:
        return Design(resolve_settings(self.plan["settings"]), self.plan["timed"])

    @cached_property
    def searches(self) -> dict[str, list[search.Trial]]:
        return {family: self.tune(family) for family in search.tunable(self.design)}

    @cached_property
    def tuned_design(self) -> Design:
        return replace(
            self.design,
            tuned={family: search.best_values(trials) for family, trials in self.searches.items()},
        )

    @cached_property
    def fitter(self) -> Fitter:
        files = {name: file for name in FILES if (file := self.files.get(f"dataset/{name}"))}
        return Fitter(Dataset.open(files), Pieces(self.kept, self.plan["dataset"]))

    @cached_property
    def bench(self) -> Bench:
        return Bench(Experiment(self.fitter.dataset, self.design.settings))

    def families_to_tune(self) -> list[str]:
        return [
            family
            for family in search.tunable(self.design)
            if not self.fitter.pieces.get(search.search_identity(self.design, family))
        ]

    def tune(self, family: str) -> list[search.Trial]:
        return search.tune(self.fitter, self.design, family)

    def tasks_to_fit(self) -> list[tuple[str, int]]:
        design, pieces = self.tuned_design, self.fitter.pieces
        return [
            task for task in design.tasks() if not all(pieces.get(row.identity) for row in design.rows(*task))
        ]

    def fit(self, family: str, seed: int) -> dict[str, Piece]:
        """The outcome of each of the family's rows."""
        return {row.name: self._outcome(row) for row in self.tuned_design.rows(family, seed)}

    def _outcome(self, row: Row) -> Piece:
        def measure() -> Piece:
            outcome = self.bench.measure(row, self.fitter.fitted(row.fit))
            say(f"{row.name}, seed {row.fit.settings.seed}: done")
            return outcome

        return self.fitter.pieces.once(row.identity, measure)

    def results(self) -> dict[str, Any]:
        design, outcomes = self.tuned_design, defaultdict(list)
        for task in design.tasks():
            for name, outcome in self.fit(*task).items():
                outcomes[name].append(outcome)
        settings = design.settings
        rows = [row for family in design.families for row in design.rows(family, settings.seed)]
        results = gather(self.bench, rows, outcomes, World().click_probability if settings.is_demo else None)
        return results | {"study": asdict(settings.study), "searches": self.searches}

    def report(self) -> tuple[str, str]:
        """Writes everything to MLflow. Returns the closing summary and the HTML report."""
        from caserec.study.recording import record
        from caserec.tracking.runs import Run

        results = self.results()
        return record(
            Run.open(self.plan["run_id"]), results, best_settings(self.tuned_design, results["best"])
        )
