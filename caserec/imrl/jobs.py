"""The IMRL flow's steps, as plain methods. Bytes and JSON go in and out, so any machine can run one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from caserec.config import Settings
from caserec.dataset import TEST
from caserec.demo import World
from caserec.errors import require
from caserec.evaluation.gate import Verdict
from caserec.imrl.curves import Curve, compare_curves
from caserec.imrl.environments import make_environment, make_environments
from caserec.imrl.held_out import compare_held_out, compare_true_returns
from caserec.imrl.simulated_users import Simulation
from caserec.imrl.training import Learned, Task, train
from caserec.imrl.true_returns import true_returns
from caserec.models.policy import Actor, PolicyModel
from caserec.pipeline import fitting
from caserec.pipeline.files import FileStore
from caserec.pipeline.fitting import Fitted
from caserec.pipeline.job import Job
from caserec.pipeline.plan import Plan
from caserec.pipeline.progress import say
from caserec.pipeline.succession import judge
from caserec.storage import pack, unpack

DEMO_KIND = "tiring"


def begin(settings: Settings, flow_run: str, store: FileStore) -> Plan:
    from caserec.pipeline import intake
    from caserec.tracking.runs import Run

    env, users = settings.imrl.env, settings.imrl.users
    require(not (env and settings.inputs.logs), "Give --env or --logs, not both.")
    require(not users or settings.inputs.logs, "--users needs --logs too.")
    if env:
        make_environment(env).close()
        run = Run.parent(settings.registry.experiment, flow_run)
        run.log(params={"seed": settings.seed, "imrl": asdict(settings.imrl)})
        return Plan(settings, run.id, None, False, "", None)
    require(
        settings.simulator.tokeniser == "impression",
        "IMRL needs simulator.tokeniser = 'impression', which scores every item at once. "
        "The paper preset's simulator does not.",
    )
    require(settings.simulator.exposure_loss > 0, "IMRL needs simulator.exposure_loss to be above 0.")
    # Under a name of its own, a policy can never replace the main flow's champion.
    registry = replace(settings.registry, model=f"{settings.registry.model}-imrl")
    return intake.begin(replace(settings, registry=registry), flow_run, store, demo_kind=DEMO_KIND)


@dataclass(frozen=True)
class Trained:
    """One agent under one seed."""

    curve: Curve
    actor: Actor | None  # None for the agents that do not learn
    score: float  # by which a seed is picked
    true_returns: list[float] | None = None

    def pack(self) -> bytes:
        weights = {name: w.numpy() for name, w in self.actor.weights.items()} if self.actor else {}
        values = {"curve": asdict(self.curve), "score": self.score, "true_returns": self.true_returns}
        return pack(values, weights)

    @classmethod
    def unpack(cls, data: bytes) -> "Trained":
        values, arrays, _ = unpack(data)
        actor = Actor({name: torch.from_numpy(array) for name, array in arrays.items()}) if arrays else None
        return cls(Curve(**values.pop("curve")), actor, **values)


class EnvironmentJob:
    """With `--env`, there is no simulator to train, and no item for a registered model to recommend."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings = plan, plan.settings.imrl

    @property
    def task(self) -> Task:
        assert self.settings.env
        return Task(partial(make_environments, self.settings.env))

    def user_features(self) -> bytes:
        return b""

    def train_simulator(self) -> bytes:
        return b""

    def train_agents(self, seed: int) -> list[bytes]:
        torch.set_num_threads(1)  # the networks are too small to share out
        trained = []
        for agent in self.settings.agents:
            curve, policy = train(agent, seed, self.task, self.settings)
            say(f"{agent}, seed {seed}: {curve.steps[-1]:,} steps in {curve.seconds:.0f} s")
            actor = policy.actor() if isinstance(policy, Learned) else None
            trained.append(self.examined(Trained(curve, actor, curve.returns[-1])).pack())
        return trained

    def examined(self, trained: Trained) -> Trained:
        return trained

    def evaluate(self, agents: Sequence[bytes]) -> tuple[bytes, bytes]:
        """The best policy, and the results."""
        trained = list(map(Trained.unpack, agents))
        return _best(trained, self.settings.agent).pack(), pack(self.results(trained), {})

    def results(self, trained: list[Trained]) -> dict[str, Any]:
        agents = compare_curves([each.curve for each in trained], self.settings.agent)
        return {"settings": asdict(self.settings), "agents": agents}

    def register(self, policy: bytes, evaluation: bytes) -> tuple[str, str]:
        """The closing summary, and the report."""
        from caserec.imrl.recording import attach_policy, close_run, record_agents

        results, _, _ = unpack(evaluation)
        record_agents(self.plan.run_id, results)
        attach_policy(self.plan.run_id, Trained.unpack(policy).actor)
        return close_run(self.plan.run_id, results)


class SimulatorJob(EnvironmentJob):
    def __init__(self, plan: Plan, store: FileStore, users: bytes, simulator: bytes) -> None:
        super().__init__(plan)
        self._main, self._users, self._simulator = Job(plan, store), users, simulator
        self.experiment = self._main.experiment

    @cached_property
    def simulation(self) -> Simulation:
        features = unpack(self._users)[1]["features"] if self._users else None
        return Simulation.of(self.experiment, Fitted.unpack(self._simulator).network, features)

    @cached_property
    def world(self) -> World | None:
        return World(DEMO_KIND) if self.plan.settings.is_demo else None

    @property
    def task(self) -> Task:
        return self.simulation.task

    def user_features(self) -> bytes:
        from caserec.imrl.user_features import user_features

        if not self.settings.users:
            return b""
        features = user_features(self.settings.users, self.plan.settings.logs, self.experiment.dataset.users)
        say(f"{features.any(1).sum():,} of {len(features):,} users have features.")
        return pack({}, {"features": features})

    def train_simulator(self) -> bytes:
        trend = self.experiment.fit_trend() if self.plan.settings.simulator.reads_context else None
        return fitting.fit_simulator(self.experiment, trend).pack()

    def examined(self, trained: Trained) -> Trained:
        """Seeds are judged on real validation clicks: the simulator would favour the one that exploits it."""
        if trained.actor is None:
            return trained
        model = self.simulation.model.steered(actor=trained.actor)
        score = self.experiment.validate(model)["score"]
        return replace(trained, score=score, true_returns=self._true_returns(model))

    def _true_returns(self, model: PolicyModel) -> list[float] | None:
        recommender = self.experiment.recommender(model)
        return true_returns(recommender, self.experiment, self.world, TEST).tolist() if self.world else None

    def evaluate(self, agents: Sequence[bytes]) -> tuple[bytes, bytes]:
        trained, experiment = list(map(Trained.unpack, agents)), self.experiment
        unsteered, learners = self.simulation.model, dict.fromkeys(t.curve.agent for t in trained if t.actor)
        controls = {"unsteered": unsteered, "click-probability": unsteered.steered(support=0)}
        counting = ["popularity", *(["trending"] if self.plan.timed else [])]
        models = [self._fitted(_best(trained, agent)) for agent in learners]
        models += [Fitted(name, experiment.recommender(model)) for name, model in controls.items()]
        models += [fitting.fit_baseline(experiment, name) for name in counting]
        comparison = compare_held_out(experiment, models)
        results = self.results(trained) | comparison.results
        if self.world:
            returns = {
                agent: [t.true_returns for t in trained if t.curve.agent == agent] for agent in learners
            }
            returns |= {name: [self._true_returns(model)] for name, model in controls.items()}
            arrays = {name: np.array(values) for name, values in returns.items()}
            results["true"] = compare_true_returns(arrays, self.settings.agent)
        with self._main.champion() as champion:
            results["verdict"] = asdict(judge(experiment, comparison, champion))
        test_ranks = comparison.test_ranks[self.settings.agent]
        return comparison.challenger.pack(), pack(results, {"test_ranks": test_ranks})

    def _fitted(self, trained: Trained) -> Fitted:
        recommender = self.experiment.recommender(self.simulation.model.steered(actor=trained.actor))
        return Fitted(trained.curve.agent, recommender, params={"chosen_seed": trained.curve.seed})

    def register(self, policy: bytes, evaluation: bytes) -> tuple[str, str]:
        from caserec.imrl.recording import close_run, record_agents
        from caserec.pipeline.release import release

        results, arrays, _ = unpack(evaluation)
        record_agents(self.plan.run_id, results)
        verdict = Verdict(**results.pop("verdict"))
        outcome = release(self.plan, self.experiment, Fitted.unpack(policy), arrays["test_ranks"], verdict)
        return close_run(self.plan.run_id, results | {"registration": outcome})


def open_job(plan: Plan, store: FileStore, users: bytes, simulator: bytes) -> EnvironmentJob:
    return EnvironmentJob(plan) if plan.settings.imrl.env else SimulatorJob(plan, store, users, simulator)


def _best(trained: list[Trained], agent: str) -> Trained:
    return max((each for each in trained if each.curve.agent == agent), key=lambda each: each.score)
