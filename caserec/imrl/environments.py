"""Any environment with continuous actions, in the one form that the agents take."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit

from caserec.errors import CaserecError, require

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]

_LONGEST_EPISODE = 1_000  # where the environment declares no limit: an evaluation has to end


def unit_box(size: int) -> spaces.Box:
    return spaces.Box(-1, 1, (size,), np.float32)


def state_box(size: int) -> spaces.Box:
    largest = np.finfo(np.float32).max
    return spaces.Box(-largest, largest, (size,), np.float32)


class OldGym(gymnasium.Env):
    """An environment written for `gym`, in which `reset` takes no seed and `step` returns four values."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self.action_space = spaces.Box(np.float32(env.action_space.low), np.float32(env.action_space.high))
        self.observation_space = state_box(int(np.prod(env.observation_space.shape)))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None and hasattr(self._env, "seed"):
            self._env.seed(seed)
        return self._env.reset(), {}

    def step(self, action: np.ndarray) -> Step:
        state, reward, done, info = self._env.step(action)
        return state, reward, done, False, info if isinstance(info, dict) else {}


class Standard(gymnasium.Wrapper):
    """States as flat vectors, and actions between -1 and 1.

    An environment that knows the mean of its reward can give it as `info["expected_reward"]`. Evaluation
    then adds that up, which has less noise; learning never sees it.
    """

    def __init__(self, env: gymnasium.Env, evaluating: bool) -> None:
        super().__init__(env)
        actions = env.action_space
        assert isinstance(actions, spaces.Box)
        self._middle, self._reach = (actions.high + actions.low) / 2, (actions.high - actions.low) / 2
        self._evaluating = evaluating
        self.action_space = unit_box(actions.low.size)
        self.observation_space = state_box(spaces.flatdim(env.observation_space))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        return self._flat(self.env.reset(seed=seed)[0]), {}

    def step(self, action: np.ndarray) -> Step:
        scaled = self._middle + self._reach * action.reshape(self._middle.shape)
        state, reward, terminated, truncated, info = self.env.step(scaled)
        if self._evaluating:
            reward = info.get("expected_reward", reward)
        flat = self._flat(state)
        require(
            np.isfinite(flat.sum() + reward), "The environment gave a state or a reward that is not finite."
        )
        return flat, float(reward), bool(terminated), bool(truncated), {}

    def _flat(self, state: Any) -> np.ndarray:
        return np.asarray(spaces.flatten(self.env.observation_space, state), np.float32)


def make_environment(name: str) -> gymnasium.Env:
    """`name` is a Gymnasium ID, `module:ID`, or `module:function` for a function or class that makes one."""
    module, _, attribute = name.rpartition(":")
    forms = "Give a Gymnasium ID, module:ID, or module:Class."
    require(not module.startswith("."), f"{name} names a file, not a module. {forms}")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        maker = getattr(importlib.import_module(module), attribute, None) if module else None
        env = maker() if callable(maker) else gymnasium.make(attribute, disable_env_checker=True)
    except (ImportError, gymnasium.error.Error) as error:
        raise CaserecError(f"Cannot make the environment {name}: {str(error).rstrip('.')}. {forms}") from None
    actions = getattr(env, "action_space", None)
    require(
        hasattr(actions, "low") and np.isfinite([actions.low, actions.high]).all(),  # type: ignore[union-attr]
        f"{name} must have continuous actions in a bounded Box, not {actions}.",
    )
    if not inspect.signature(env.reset).parameters:
        env = OldGym(env)
    require(
        isinstance(env, gymnasium.Env),
        f"{name} must be a gymnasium.Env, or have the old interface, in which reset() takes no arguments.",
    )
    return env if env.spec and env.spec.max_episode_steps else TimeLimit(env, _LONGEST_EPISODE)


def make_environments(name: str, count: int, evaluating: bool) -> VectorEnv:
    makers = [lambda: Standard(make_environment(name), evaluating)] * count
    return SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)
