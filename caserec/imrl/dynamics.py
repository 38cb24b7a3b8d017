"""What the agent learns of its environment: which action led to a state, and what follows an action."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_SMALLEST_SPREAD = 0.05  # of the inverse model's guess: a sure guess would earn an unbounded reward
_CONSTANT = 1e-6  # a standard deviation below this is rounding


class Transitions(NamedTuple):
    state: Tensor
    action: Tensor
    following: Tensor
    done: Tensor  # [transitions, 1], as is the reward
    reward: Tensor

    def select(self, which: Tensor | slice) -> "Transitions":
        return Transitions(*(column[which] for column in self))


def spread(values: Tensor) -> Tensor:
    """Each column's standard deviation, or 1 where it is constant."""
    deviation = values.std(0, correction=0)
    return torch.where(deviation > _CONSTANT, deviation, 1.0)


def _network(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
    )


class Dynamics(nn.Module):
    """Both models work in the units of the transitions that they are built with."""

    def __init__(self, first: Transitions, width: int, learning_rate: float) -> None:
        super().__init__()
        states, actions = first.state.shape[1], first.action.shape[1]
        self._centre, self._scale = first.state.mean(0), spread(first.state)
        self._change_scale = spread(first.following - first.state)
        self._moves = (first.following != first.state).any(0)
        self.reward_scale = spread(first.reward)
        self._inverse = _network(2 * states + 1, width, 2 * actions)
        self._change = _network(states + actions, width, states)
        self._reward = _network(states + actions, width, 1)
        self._optimiser = torch.optim.Adam(self.parameters(), learning_rate, fused=True)

    def standardised(self, state: Tensor) -> Tensor:
        return (state - self._centre) / self._scale

    def empowerment(self, batch: Transitions) -> Tensor:
        """[transitions, 1]: log p(a | s, s') − log p(a | s), which is what s' reveals of the action."""
        informed, blind = self._action_log_densities(batch)
        return informed - blind

    def _action_log_densities(self, batch: Transitions) -> Tensor:
        """[2, transitions, 1]: with s' and without. Sharing a network makes most of their errors cancel."""
        change = (batch.following - batch.state) / self._change_scale
        informed = torch.cat([self.standardised(batch.state), change, torch.ones_like(batch.done)], 1)
        blind = functional.pad(informed[:, : change.shape[1]], (0, change.shape[1] + 1))
        mean, raw = self._inverse(torch.stack([informed, blind])).chunk(2, 2)
        guess = torch.distributions.Normal(mean, functional.softplus(raw) + _SMALLEST_SPREAD, False)
        return guess.log_prob(batch.action).sum(2, keepdim=True)

    def divergence(self, batch: Transitions) -> Tensor:
        """[transitions, 1]: IMRL-KL's reward, with each state read as a distribution over its coordinates."""
        before, after = (self.standardised(state).log_softmax(1) for state in (batch.state, batch.following))
        return (after.exp() * (after - before)).sum(1, keepdim=True)

    def outcome(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The expected next state and reward."""
        inputs = torch.cat([self.standardised(state), action], -1)
        change = self._change(inputs) * self._change_scale * self._moves
        return state + change, self._reward(inputs) * self.reward_scale

    def learn(self, batch: Transitions, inverse: bool, forward: bool) -> None:
        loss = torch.zeros(())
        if inverse:
            loss = loss - self._action_log_densities(batch).mean()
        if forward:
            self._moves |= (batch.following != batch.state).any(0)
            following, reward = self.outcome(batch.state, batch.action)
            loss = loss + ((following - batch.following) / self._change_scale).square().mean()
            loss = loss + ((reward - batch.reward) / self.reward_scale).square().mean()
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
