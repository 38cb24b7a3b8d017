"""Trains any of the agents for the same number of steps, and plays it at the same checkpoints."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3 import DDPG, SAC, TD3
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from torch import nn

from caserec.config.imrl import ImrlSettings
from caserec.imrl.agent import VARIANTS, Imrl, MotivatedReplay
from caserec.imrl.counterfactuals import StateLayout
from caserec.imrl.curves import Curve
from caserec.imrl.vec_env import AsVecEnv
from caserec.models.policy import Actor

Policy = Callable[[np.ndarray], np.ndarray]

_TARGET_RATE = 0.02  # τ. Runs have thousands of gradient steps, not the millions that 0.005 suits.
_FIRST_TEMPERATURE = 0.05  # from 1, it would take the whole of such a run to come down
_ACTION_NOISE = 0.3  # how TD3 and DDPG explore
_SEEDS_APART = 10_000  # copies of an environment take consecutive seeds, which two runs must not share
_ELITE = 0.25


@dataclass(frozen=True)
class Task:
    make: Callable[[int, bool], VectorEnv]  # takes how many copies, and whether they are for evaluation
    layout: StateLayout | None = None


def play(policy: Policy, environments: VectorEnv, seed: int | None) -> tuple[np.ndarray, int]:
    """The return of one episode in each copy of the environment, and the steps that those took."""
    states, _ = environments.reset(seed=seed)
    returns, playing, steps = np.zeros(len(states)), np.ones(len(states), bool), 0
    while playing.any():
        states, rewards, terminated, truncated, _ = environments.step(policy(states))
        returns += rewards * playing
        steps += int(playing.sum())
        playing &= ~(terminated | truncated)
    return returns, steps


def train(agent: str, seed: int, task: Task, settings: ImrlSettings) -> tuple[Curve, Policy]:
    """With one seed, every agent meets the same users in evaluation, and none of them in training."""
    environments, examiners = task.make(settings.environments, False), task.make(settings.episodes, True)
    first_seed = 2 * seed * _SEEDS_APART % 2**31
    steps = [settings.steps * (index + 1) // settings.checkpoints for index in range(settings.checkpoints)]
    if agent == "random":
        policies = _random(environments, first_seed)
    elif agent == "constant":
        policies = _best_constant(environments, first_seed, steps)
    else:
        policies = _learning(build(agent, environments, task.layout, first_seed, settings), steps)
    returns, seconds = [], 0.0
    for _ in steps:
        started = time.process_time()
        policy = next(policies)
        seconds += time.process_time() - started
        returns.append(float(play(policy, examiners, first_seed + _SEEDS_APART)[0].mean()))
    return Curve(agent, seed, steps, returns, seconds), policy


def build(
    agent: str, environments: VectorEnv, layout: StateLayout | None, seed: int, settings: ImrlSettings
) -> OffPolicyAlgorithm:
    env = AsVecEnv(environments)
    shared: dict[str, Any] = {
        "policy": "MlpPolicy",
        "env": env,
        "learning_rate": settings.learning_rate,
        "buffer_size": settings.steps + 2 * settings.environments,  # never full
        "learning_starts": settings.random_steps,
        "batch_size": settings.batch,
        "tau": _TARGET_RATE,
        "gamma": settings.discount,
        "policy_kwargs": {"net_arch": [settings.width] * 2, "optimizer_kwargs": {"fused": True}},
        "seed": seed,
        "device": "cpu",
    }
    temperature = f"auto_{_FIRST_TEMPERATURE}"
    if agent in VARIANTS:
        layout = layout or StateLayout.plain(len(env.observation_space.low))  # type: ignore[attr-defined]
        replay = {"variant": VARIANTS[agent], "settings": settings, "layout": layout}
        return Imrl(
            **shared, ent_coef=temperature, replay_buffer_class=MotivatedReplay, replay_buffer_kwargs=replay
        )
    if agent == "sac":
        return SAC(**shared, ent_coef=temperature)
    zeros = np.zeros_like(env.action_space.sample())
    return {"td3": TD3, "ddpg": DDPG}[agent](
        **shared, action_noise=NormalActionNoise(zeros, zeros + _ACTION_NOISE)
    )


@dataclass(frozen=True)
class Learned:
    """A learner's policy, without its exploration."""

    learner: OffPolicyAlgorithm

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self.learner.predict(states, deterministic=True)[0]

    def actor(self) -> Actor:
        """The same policy without Stable-Baselines3. SAC's fourth layer, for its exploration, is left out."""
        layers = [part for part in self.learner.policy.actor.modules() if isinstance(part, nn.Linear)]  # type: ignore[union-attr]
        return Actor(nn.Sequential(*layers[:3]).state_dict())


def _learning(learner: OffPolicyAlgorithm, steps: list[int]) -> Iterator[Policy]:
    learner.set_logger(Logger(None, []))  # the default makes a folder for each call of `learn`
    for until in steps:
        learner.learn(max(until - learner.num_timesteps, 0), reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        yield Learned(learner)


def _random(environments: VectorEnv, seed: int) -> Iterator[Policy]:
    rng, size = np.random.default_rng(seed), environments.single_action_space.sample().size
    while True:
        yield lambda states: rng.uniform(-1, 1, (len(states), size)).astype(np.float32)


def _always(action: np.ndarray) -> Policy:
    return lambda states: np.broadcast_to(action, (len(states), action.shape[-1])).astype(np.float32)


def _best_constant(environments: VectorEnv, seed: int, steps: list[int]) -> Iterator[Policy]:
    """The cross-entropy method, with one episode for each candidate action."""
    rng, size = np.random.default_rng(seed), environments.single_action_space.sample().size
    mean, deviation, taken = np.zeros(size), np.ones(size), 0
    for until in steps:
        while taken < until:
            candidates = rng.normal(mean, deviation, (environments.num_envs, size)).clip(-1, 1)
            returns, spent = play(_always(candidates), environments, None if taken else seed)
            taken += spent
            elite = candidates[np.argsort(-returns)[: max(round(_ELITE * len(returns)), 1)]]
            mean, deviation = (mean + elite.mean(0)) / 2, (3 * deviation + elite.std(0)) / 4
        yield _always(mean)
