"""From impression logs to an evaluated, registered recommender: `python flows/caserec_flow.py run`."""

import os
from dataclasses import asdict
from typing import Any

from plumbing import Parameter, Scheduled, SettingsFlow, card, current, datastore_files, gpu, step

from caserec.config.load import resolve_settings
from caserec.pipeline.dispatch import open_job
from caserec.pipeline.plan import Plan

CONTEXT = ["plan", "files_run"]


@Scheduled()
class CaseRecFlow(SettingsFlow):
    """Trains a next-click recommender on impression logs, evaluates it and registers it in MLflow."""

    scheduled = Parameter(
        "scheduled", is_flag=True, default=False, help="Skip unchanged data, check the feed, and start warm."
    )

    def job(self) -> Any:
        return open_job(Plan.from_json(self.plan), datastore_files(self, self.files_run))

    @step
    def start(self) -> None:
        """Settle the settings."""
        self.chosen = asdict(self.chosen_settings())
        self.run_name = f"{current.flow_name}/{current.run_id}"  # `resume` keeps it, and so the MLflow run
        self.next(self.ingest)

    @step
    def ingest(self) -> None:
        """Clean and split the logs in DuckDB, and open the MLflow run."""
        from caserec.pipeline.intake import begin

        self.files_run = current.run_id
        files = datastore_files(self, self.files_run)
        self.plan = begin(resolve_settings(self.chosen), self.run_name, files, self.scheduled).to_json()
        self.next(self.prepare, self.plan_baselines)

    @step
    def prepare(self) -> None:
        """Learn how item trends move, and share out the first round of counterfactuals."""
        job = self.job()
        self.trend, self.shards = job.prepare(), job.plan_shards()
        self.next(self.train_simulator, self.pretrain)

    @gpu
    @step
    def train_simulator(self) -> None:
        """Learn how users respond to what they are shown."""
        self.simulator = self.job().train_simulator(self.trend)
        self.next(self.pair_models)

    @gpu
    @step
    def pretrain(self) -> None:
        """Train the recommender on the logged impressions."""
        self.pretrained = self.job().pretrain(self.trend)
        self.next(self.pair_models)

    @step
    def pair_models(self, inputs: Any) -> None:
        """Wait for both. In Metaflow, a step that joins cannot also fan out."""
        self.merge_artifacts(inputs)
        self.next(self.plan_shards)

    @step
    def plan_shards(self) -> None:
        """Start a task for each shard. `prepare` listed them, which spares this step loading torch."""
        self.next(self.augment, foreach="shards")

    @gpu
    @step
    def augment(self) -> None:
        """Roll out one shard of counterfactual sequences."""
        self.counterfactuals = self.job().augment(self.input, self.trend, self.simulator, self.pretrained)
        self.next(self.train_recommender)

    @gpu
    @step
    def train_recommender(self, inputs: Any) -> None:
        """Train on logged and counterfactual sequences in rounds, beside a control."""
        self.merge_artifacts(inputs, exclude=["counterfactuals"])
        shards = [shard.counterfactuals for shard in sorted(inputs, key=lambda shard: shard.index)]
        self.models = self.job().train_recommender(shards, self.trend, self.simulator, self.pretrained)
        self.next(self.evaluate)

    @step
    def plan_baselines(self) -> None:
        """List the baselines that this log allows."""
        self.baselines = Plan.from_json(self.plan).baselines
        self.next(self.baseline, foreach="baselines")

    @gpu
    @step
    def baseline(self) -> None:
        """Fit one baseline."""
        os.nice(10)  # only `evaluate` waits for it, so the longer branch gets the cores first
        self.model = self.job().baseline(self.input)
        self.next(self.gather)

    @step
    def gather(self, inputs: Any) -> None:
        """Collect the baselines."""
        self.merge_artifacts(inputs, include=CONTEXT)
        self.models = [baseline.model for baseline in inputs]
        self.next(self.evaluate)

    @step
    def evaluate(self, inputs: Any) -> None:
        """Pick the challenger on validation, read test once, and compare with the champion."""
        self.merge_artifacts(inputs, include=[*CONTEXT, "simulator"])
        models = [model for branch in inputs for model in branch.models]
        self.challenger, self.evaluation = self.job().evaluate(models, self.simulator)
        self.next(self.catch_up)

    @gpu
    @step
    def catch_up(self) -> None:
        """Train the challenger on the held-out period too."""
        self.caught_up = self.job().catch_up(self.challenger)
        self.next(self.register)

    @step
    def register(self) -> None:
        """Register the challenger, and make it champion if it passed the gate."""
        self.results, self.html = self.job().register(self.caught_up, self.evaluation)
        self.next(self.end)

    @card(type="html")
    @step
    def end(self) -> None:
        """Print the summary, and show the report as a card."""
        from caserec.pipeline.summary import summarise

        print(self.plan["skipped"] or summarise(self.results))


if __name__ == "__main__":
    CaseRecFlow()
