"""Small environments whose dynamics are known."""

import gymnasium
import numpy as np

from caserec.imrl.environments import state_box, unit_box

TASTE, MOOD, SENSITIVITY, IRRELEVANT, CYCLE = range(5)


def true_step(state, action):
    """The reward depends on taste alone. The action moves mood, if the user is sensitive."""
    following = np.array(state)
    following[..., MOOD] = 0.5 * state[..., MOOD] + 0.5 * action[..., 0] * (state[..., SENSITIVITY] > 0)
    following[..., CYCLE] *= -0.9
    return following, (action[..., 0] * state[..., TASTE] > 0.3).astype(float)


class Game(gymnasium.Env):
    observation_space, action_space = state_box(5), unit_box(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.uniform(-1, 1, 5).astype(np.float32), 0
        return self.state, {}

    def step(self, action):
        self.state, reward = true_step(self.state, action)
        self.steps += 1
        return self.state, float(reward), False, self.steps == 5, {}


class OldSpace:
    """Stands for a space of the `gym` package, which is no subclass of Gymnasium's."""

    def __init__(self, low, high, size):
        self.low, self.high, self.shape = np.full(size, low), np.full(size, high), (size,)


class OldGame:
    """Like VirtualTB: the old interface, and states that are not the integers that it declares."""

    observation_space, action_space = OldSpace(0, 100, 3), OldSpace(2.0, 4.0, 2)

    def seed(self, seed):
        self.rng = np.random.default_rng(seed)

    def reset(self):
        self.steps = 0
        return self.rng.random(3)

    def step(self, action):
        self.steps += 1
        return self.rng.random(3), action.sum(), self.steps == 3, {"CTR": 0}


class BrokenGame(OldGame):
    def step(self, action):
        return self.rng.random(3), float("nan"), False, {}
