"""Every model, tuned and compared as in the CaseRec paper: `python flows/study_flow.py run`."""

import os
from typing import Any

from plumbing import SettingsFlow, card, current, datastore_files, gpu, step

from caserec.pipeline.files import KEPT

CONTEXT = ["plan", "files_run"]


class StudyFlow(SettingsFlow):
    """Tunes every model on validation, trains it under several seeds, and reports the paper's experiments."""

    def job(self) -> Any:
        from caserec.study.job import StudyJob

        return StudyJob(self.plan, datastore_files(self, self.files_run), datastore_files(self, KEPT))

    @step
    def start(self) -> None:
        """Ingest the logs, open the MLflow run, and say what the study will cost."""
        from caserec.study.job import begin

        self.files_run = current.run_id
        name = f"{current.flow_name}/{current.run_id}"
        stores = datastore_files(self, self.files_run), datastore_files(self, KEPT)
        self.plan = begin(self.chosen_settings(), name, *stores)
        self.families = self.job().families_to_tune() or [None]  # Metaflow refuses an empty foreach
        self.next(self.tune, foreach="families")

    @gpu
    @step
    def tune(self) -> None:
        """Search for one model's best settings."""
        if self.input:
            self.job().tune(self.input)
        self.next(self.tuned)

    @step
    def tuned(self, inputs: Any) -> None:
        """Wait for every search. In Metaflow, a step that joins cannot also fan out."""
        self.merge_artifacts(inputs, include=CONTEXT)
        self.next(self.plan_fits)

    @step
    def plan_fits(self) -> None:
        """List the models and seeds that no earlier run has finished."""
        self.tasks = self.job().tasks_to_fit() or [None]
        self.next(self.fit, foreach="tasks")

    @gpu
    @step
    def fit(self) -> None:
        """Train one model under one seed, with its variants, and rank the test cases."""
        if self.input:
            self.job().fit(*self.input)
        self.next(self.report)

    @step
    def report(self, inputs: Any) -> None:
        """Make the tables, the tests and the report."""
        self.merge_artifacts(inputs, include=CONTEXT)
        self.summary, self.html = self.job().report()
        self.next(self.end)

    @card(type="html")
    @step
    def end(self) -> None:
        """Print Table 1, and show the report as a card."""
        print(self.summary)


def _one_task_a_core() -> None:
    """There are many small tasks. Metaflow would start 16 at once, and each would take every core."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for command in ("RUN", "RESUME"):
        os.environ.setdefault(f"METAFLOW_{command}_MAX_WORKERS", str(min(os.cpu_count() or 1, 16)))
        os.environ.setdefault(f"METAFLOW_{command}_MAX_NUM_SPLITS", "10000")


if __name__ == "__main__":
    _one_task_a_core()
    StudyFlow()
