"""A recommender that learns long-term reward by interaction: `python flows/imrl_flow.py run`."""

from dataclasses import asdict
from typing import Any

from plumbing import Parameter, SettingsFlow, card, current, datastore_files, gpu, step

from caserec.config.load import resolve_settings
from caserec.imrl import require_extra
from caserec.pipeline.plan import Plan


class ImrlFlow(SettingsFlow):
    """Trains IMRL and its rivals in a simulator of the logs' users, or in a Gymnasium environment."""

    users = Parameter("users", help="A file of user features.")
    env = Parameter("env", help="In place of logs: a Gymnasium ID, module:ID or module:Class.")

    def job(self) -> Any:
        from caserec.imrl.jobs import open_job

        files = datastore_files(self, self.files_run)
        return open_job(Plan.from_json(self.plan), files, self.user_features, self.simulator)

    @step
    def start(self) -> None:
        """Ingest the logs or try the environment, and open the MLflow run."""
        require_extra()
        from caserec.imrl.jobs import begin

        given = {name: value for name in ("users", "env") if (value := getattr(self, name)) is not None}
        settings = resolve_settings(asdict(self.chosen_settings()), {"imrl": given})
        self.files_run, self.user_features, self.simulator = current.run_id, b"", b""
        files = datastore_files(self, self.files_run)
        self.plan = begin(settings, f"{current.flow_name}/{current.run_id}", files).to_json()
        self.user_features = self.job().user_features()
        self.seeds = [settings.seed + offset for offset in range(settings.imrl.seeds)]
        self.next(self.train_simulator)

    @gpu
    @step
    def train_simulator(self) -> None:
        """Learn how users respond to what they are shown."""
        self.simulator = self.job().train_simulator()
        self.next(self.train_agents, foreach="seeds")

    @step
    def train_agents(self) -> None:
        """Train every agent under one seed."""
        self.agents = self.job().train_agents(self.input)
        self.next(self.evaluate)

    @step
    def evaluate(self, inputs: Any) -> None:
        """Pick a seed on validation, read test once, and compare with the champion."""
        self.merge_artifacts(inputs, include=["plan", "files_run", "user_features", "simulator"])
        self.policy, self.evaluation = self.job().evaluate([a for seed in inputs for a in seed.agents])
        self.next(self.register)

    @step
    def register(self) -> None:
        """Record the results, register the policy, and make it champion if it passed the gate."""
        self.summary, self.html = self.job().register(self.policy, self.evaluation)
        self.next(self.end)

    @card(type="html")
    @step
    def end(self) -> None:
        """Print the summary, and show the report as a card."""
        print(self.summary)


if __name__ == "__main__":
    ImrlFlow()
