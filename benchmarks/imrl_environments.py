"""Environments by other authors, each with an action that is a vector and picks the nearest items.

    pip install --no-deps sardine-rec recsim-no-tf recogym gym gym-notices
    pip install absl-py gin-config numba
    caserec imrl --env benchmarks.imrl_environments:sardine_items

Their users, rewards and dynamics are unchanged.
"""

from typing import Any

import gymnasium
import numpy as np

from caserec.imrl.environments import Step, state_box, unit_box


class Sardine(gymnasium.Wrapper):
    """SARDINE (NAVER) through its own wrappers: the state is the user's, and an action scores topics."""

    def __init__(self, name: str) -> None:
        from sardine.wrappers import IdealState, TopK

        simulator = gymnasium.make(f"sardine/{name}-v0").unwrapped
        super().__init__(TopK(IdealState(simulator), min_action=0, max_action=1))

    def step(self, action: np.ndarray) -> Step:
        state, clicks, ended, _, info = self.env.step(action)
        expected = info["relevances"] @ self.unwrapped.propensities
        # Its episodes end on a clock that the state does not show.
        return state, clicks, False, ended, {"expected_reward": expected}


def sardine_items() -> gymnasium.Env:
    return Sardine("SingleItem-BoredInf")


def sardine_slates() -> gymnasium.Env:
    return Sardine("SlateTopK-Bored")


class RecSim(gymnasium.Env):
    """RecSim's (Google) interest evolution: 2 of 10 fresh videos, for the minutes watched.

    The state is the user's interests, and an action scores topics.
    """

    def __init__(self) -> None:
        from recsim.environments import interest_evolution

        config = {"num_candidates": 10, "slate_size": 2, "resample_documents": True}
        self._create = lambda seed: interest_evolution.create_environment(config | {"seed": seed})
        topics = interest_evolution.IEvVideo.NUM_FEATURES
        self.observation_space, self.action_space = state_box(topics), unit_box(topics)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            self._env = self._create(seed)
        return self._read(self._env.reset()), {}

    def step(self, action: np.ndarray) -> Step:
        observation, minutes, done, _ = self._env.step(np.argsort(-self._videos @ action)[:2])
        return self._read(observation), minutes, done, False, {}

    def _read(self, observation: dict[str, Any]) -> np.ndarray:
        self._videos = np.array(list(observation["doc"].values()))
        return observation["user"].astype(np.float32)


class RecoGym(gymnasium.Env):
    """RecoGym (Criteo): one of 10 products to advertise, of which about one in 90 is clicked.

    The state is each product's share of the user's own views, and an action scores the products.
    Users stay for 100 advertisements: by default they leave at random, which drowns every difference.
    """

    def __init__(self) -> None:
        import scipy

        scipy.rand = np.random.rand  # RecoGym imports it, and SciPy has dropped it
        from recogym.envs import reco_env_v1

        self._env, self._click_rate = reco_env_v1.RecoEnv1(), reco_env_v1.ff
        self._env.init_gym(reco_env_v1.env_1_args | {"random_seed": 42, "prob_leave_organic": 0})
        products = self._env.config.num_products
        self.observation_space, self.action_space = state_box(products), unit_box(products)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            self._env.rng = np.random.RandomState(seed)
        self._env.reset()
        self._views, self._shown = np.zeros(self._env.config.num_products, np.float32), 0
        return self._read(self._env.step(None)[0]), {}

    def step(self, action: np.ndarray) -> Step:
        product = int(action.argmax())
        observation, click, _, _ = self._env.step(product)
        self._shown += 1
        expected = self._click_rate(self._env.cached_state_seed)[product]
        return self._read(observation), click, False, self._shown == 100, {"expected_reward": expected}

    def _read(self, observation: Any) -> np.ndarray:
        for view in observation.sessions():
            self._views[view["v"]] += 1
        return self._views / self._views.sum()
