"""The user simulator as a Gymnasium environment. An episode carries on a real training history."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from caserec.config.imrl import ImrlSettings
from caserec.histories import Requests
from caserec.imrl.counterfactuals import StateLayout
from caserec.imrl.environments import Step, state_box, unit_box
from caserec.imrl.familiarity import Familiarity
from caserec.imrl.sessions import Sessions
from caserec.imrl.training import Task
from caserec.models.neural import NeuralModel
from caserec.models.policy import PolicyModel, Steering
from caserec.pipeline.experiment import Experiment
from caserec.serving.recommender import hide_seen, visible

_ACTIONS = 8  # with 16, a run of the default length learns little
_BATCH, _LOGGED_BATCHES = 64, 16  # of logged states, which show what is familiar
_EFFORT = 0.4  # share of the reward that the largest action costs, so that none is taken for nothing
_ANONYMOUS = 0.5  # share of episodes without the user's features: a request never has them


@dataclass(frozen=True)
class Simulation:
    experiment: Experiment
    model: PolicyModel
    user_features: np.ndarray  # [the dataset's users, features]

    @classmethod
    def of(
        cls, experiment: Experiment, simulator: NeuralModel, user_features: np.ndarray | None = None
    ) -> "Simulation":
        """Actions lie along the directions in which the shown items' vectors differ most."""
        if user_features is None:
            user_features = np.zeros((len(experiment.dataset.users), 0), np.float32)
        snapshot, settings = experiment.replay.end_of_training, experiment.settings.imrl
        vectors = simulator.catalogue(snapshot).table.outputs[:-1].cpu()
        share = torch.from_numpy(snapshot.impressions[-1] / snapshot.impressions[-1].sum()).float()
        centre = share @ vectors
        axes = torch.linalg.eigh(vectors.T.cov(correction=0, aweights=share)).eigenvectors[:, -_ACTIONS:]
        steering = Steering(centre, axes.clone(), settings.support, settings.reach, user_features.shape[1])
        return cls(experiment, PolicyModel.of(simulator, steering), user_features)

    @property
    def settings(self) -> ImrlSettings:
        return self.experiment.settings.imrl

    @property
    def actions(self) -> int:
        return self.model.steering.axes.shape[1]

    @property
    def layout(self) -> StateLayout:
        """A user's features are one component, and say who is similar. With none, their taste does."""
        features, rest = self.user_features.shape[1], 3 * self.actions + 1
        component = (*[0] * features, *range(bool(features), bool(features) + rest))
        return StateLayout(component, slice(features or self.actions + 1))

    def starts(self, count: int, rng: np.random.Generator) -> tuple[Requests, np.ndarray]:
        """Training histories, each cut before one of its slates; and their users."""
        dataset = self.experiment.dataset
        histories = dataset.training.select(rng.integers(len(dataset.training), size=count))
        rows = rng.integers(histories.start, histories.end)
        now = None if histories.time is None else histories.time[rows]
        before = replace(histories, end=self.experiment.replay.slate_starts[rows])
        return Requests(before, now), dataset.owners(rows)

    @cached_property
    def familiarity(self) -> Familiarity:
        snapshot, rng = self.experiment.replay.end_of_training, np.random.default_rng(0)
        logged = (visible(self.starts(_BATCH, rng)[0], snapshot.items) for _ in range(_LOGGED_BATCHES))
        return Familiarity.of(
            torch.cat([self.model.read(each, snapshot).situation().recent for each in logged])
        )

    @property
    def task(self) -> Task:
        return Task(lambda count, evaluating: SimulatedUsers(self, count), self.layout)


class SimulatedUsers(VectorEnv):
    """Many users at once. The history gets a draw of the simulator's feedback, and the reward is its mean.

    The reward shrinks as a session grows unlike any that was logged, since there the simulator only guesses.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(self, simulation: Simulation, count: int) -> None:
        self._simulation, self.num_envs = simulation, count
        self._snapshot = simulation.experiment.replay.end_of_training
        self.single_observation_space = state_box(len(simulation.layout.component))
        self.single_action_space = unit_box(simulation.actions)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        simulation, rng = self._simulation, self.np_random
        starts, users = simulation.starts(self.num_envs, rng)
        self.sessions = Sessions(starts, self._snapshot.items, simulation.settings.horizon)
        is_known = rng.random((self.num_envs, 1)) >= _ANONYMOUS
        self._features = simulation.user_features[users] * is_known
        self._steps_left = simulation.settings.horizon
        return self._observe(), {}

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        push = torch.as_tensor(actions, dtype=torch.float32).clamp(-1, 1)
        scores = self._situation.scores(push)
        scores[:, self._snapshot.unknown_items] = -torch.inf
        hide_seen(scores, self.sessions.requests.histories, self._simulation.experiment.hide_seen)
        best, item = scores.max(1)
        chances = self._feedback_chances(item)
        chances[(best == -torch.inf).numpy()] = np.eye(chances.shape[1])[0]  # nothing was left to show
        feedback = (chances.cumsum(1)[:, :-1] <= self.np_random.random((self.num_envs, 1))).sum(1)
        worth = np.array(self._simulation.model.rewards)
        self.sessions.record(item.numpy(), worth[feedback] > 0, feedback)
        self._steps_left -= 1
        states, ended = self._observe(), np.full(self.num_envs, not self._steps_left)
        trust = self._simulation.familiarity(self._situation.recent) ** self._simulation.settings.caution
        trust *= 1 - _EFFORT * push.square().mean(1)
        info = {"item": item.numpy(), "_item": np.ones_like(ended)}
        if not self._steps_left:
            info |= {"final_obs": states, "_final_obs": ended}
            states, _ = self.reset()
        return states, chances @ worth * trust.numpy(), np.zeros_like(ended), ended, info

    def _observe(self) -> np.ndarray:
        self._situation = self._simulation.model.read(self.sessions.requests, self._snapshot).situation()
        return np.hstack([self._features, self._situation.state.numpy()])

    @torch.no_grad()
    def _feedback_chances(self, item: Tensor) -> np.ndarray:
        """[users, kinds of feedback], of which the first is a skip and the second a plain click."""
        model, situation = self._simulation.model, self._situation
        click = situation.click_logits.gather(1, item[:, None]).sigmoid()
        if len(model.rewards) == 2:
            return torch.cat([1 - click, click], 1).numpy()
        table = model.catalogue(self._snapshot).table
        if_skipped, if_clicked = (
            model.network.feedback_logits(situation.hidden, table, item, torch.full(item.shape, clicked))
            for clicked in (0.0, 1.0)
        )
        return torch.lerp(if_skipped.softmax(1), if_clicked.softmax(1), click).numpy()


class SimulatedUser(gymnasium.Env):
    """One user, for tools that take no vector environment."""

    def __init__(self, simulation: Simulation) -> None:
        self._users = SimulatedUsers(simulation, 1)
        self.observation_space = self._users.single_observation_space
        self.action_space = self._users.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._users.np_random = self.np_random
        return self._users.reset()[0][0], {}

    def step(self, action: np.ndarray) -> Step:
        states, rewards, _, ended, info = self._users.step(action[None])
        state = info.get("final_obs", states)[0]
        return state, float(rewards[0]), False, bool(ended[0]), {"item": int(info["item"][0])}
