"""IMRL: Stable-Baselines3's SAC, drawing its batches from a replay buffer that does the rest.

Empowerment is added to the reward, so the critic takes the expectation over next states, and SAC's
update needs no change.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from caserec.config.imrl import ImrlSettings
from caserec.imrl.counterfactuals import Splicer, StateLayout, threshold
from caserec.imrl.dynamics import Dynamics, Transitions

_WARM_UP = 200  # updates of the dynamics before they are first trusted
_DYNAMICS_RATE = 0.003
_DYNAMICS_EVERY = 2  # gradient steps
_SPLICE_EVERY = 32
_MOST_SOURCES = 64  # spliced at once
_DONORS = 512
_KEPT = 100_000  # counterfactuals, the latest
_LARGEST_SHARE = 0.5  # of a batch that may be counterfactual


@dataclass(frozen=True)
class Variant:
    motive: Literal["empowerment", "divergence"] | None = "empowerment"
    augments: bool = True
    adapts: bool = True


VARIANTS = {
    "imrl": Variant(),
    "imrl-e": Variant(motive=None),
    "imrl-a": Variant(augments=False),
    "imrl-t": Variant(adapts=False),
    "imrl-kl": Variant(motive="divergence"),
}


class MotivatedReplay(ReplayBuffer):
    """Real transitions, the counterfactuals made of them, and an intrinsic reward on both."""

    def __init__(
        self, *args: Any, variant: Variant, settings: ImrlSettings, layout: StateLayout, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._variant, self._settings, self._layout = variant, settings, layout
        self.dynamics: Dynamics | None = None
        self.counterfactuals = self._real(np.arange(0))
        self._updates = self._spliced = 0

    @property
    def _count(self) -> int:
        return self.size() * self.n_envs

    def _real(self, rows: np.ndarray) -> Transitions:
        at = np.divmod(rows, self.n_envs)
        done = self.dones[at] * (1 - self.timeouts[at])
        columns = self.observations[at], self.actions[at], self.next_observations[at]
        return Transitions(*map(torch.from_numpy, (*columns, done[:, None], self.rewards[at][:, None])))

    def _draw(self, count: int) -> Transitions:
        return self._real(np.random.randint(self._count, size=count))

    def prepare(self) -> None:
        """Before each gradient step: the dynamics learn, from real transitions alone, and splice."""
        learns = self._variant.motive == "empowerment", self._variant.augments
        if self.dynamics is None:
            self.dynamics = Dynamics(self._real(np.arange(self._count)), self._settings.width, _DYNAMICS_RATE)
            for _ in range(_WARM_UP):
                self.dynamics.learn(self._draw(self._settings.batch), *learns)
        if self._updates % _DYNAMICS_EVERY == 0:
            self.dynamics.learn(self._draw(self._settings.batch), *learns)
        if self._variant.augments and self._updates % _SPLICE_EVERY == 0:
            self._splice(Splicer(self.dynamics, self._layout, self._settings.tolerance))
        self._updates += 1

    def _newly_worthy(self) -> np.ndarray:
        """The rows since the last call whose reward is positive and passes the threshold."""
        rewards = self.rewards.ravel()[: self._count]
        first, self._spliced = self._spliced, self._count
        rows = np.flatnonzero(rewards > 0)
        if not len(rows):
            return rows
        sigma = self._settings.threshold * float(rewards[rows].mean())
        progress = self._count / self._settings.steps if self._variant.adapts else 0
        return rows[(rows >= first) & (rewards[rows] >= threshold(sigma, progress, float(rewards.max())))]

    def _splice(self, splicer: Splicer) -> None:
        worthy = self._newly_worthy()
        if len(worthy):
            rows = np.random.permutation(worthy)[:_MOST_SOURCES], np.random.randint(self._count, size=_DONORS)
            # Only rows from one copy of the environment can be from one episode.
            same_user = torch.from_numpy((rows[0][:, None] - rows[1]) % self.n_envs == 0)
            sources, donors = map(self._real, rows)
            made = splicer(sources, donors, same_user, self._settings.counterfactuals)
            self.counterfactuals = _joined(self.counterfactuals, made).select(slice(-_KEPT, None))

    @torch.no_grad()
    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        assert self.dynamics is not None
        stored = len(self.counterfactuals.state)
        made = round(batch_size * min(stored / (stored + self._count), _LARGEST_SHARE))
        batch = self._draw(batch_size - made)
        if made:
            batch = _joined(batch, self.counterfactuals.select(torch.randint(stored, (made,))))
        if self._variant.motive:
            empowers = self._variant.motive == "empowerment"
            nats = self.dynamics.empowerment(batch) if empowers else self.dynamics.divergence(batch)
            # A Gaussian's density has no floor, and one surprising action would outweigh a batch's rewards.
            bonus = (nats / self.action_dim).clamp(-1, 1) * self.dynamics.reward_scale
            batch = batch._replace(reward=batch.reward + self._settings.empowerment * bonus)
        return ReplayBufferSamples(*batch)


def _joined(first: Transitions, second: Transitions) -> Transitions:
    return Transitions(*map(torch.cat, zip(first, second, strict=True)))


class Imrl(SAC):
    replay_buffer: MotivatedReplay

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        self.replay_buffer.prepare()
        super().train(gradient_steps, batch_size)
