"""Counterfactual replay: a rewarded transition, with a similar user's parts where they did not matter."""

from dataclasses import dataclass

import torch
from torch import Tensor

from caserec.imrl.dynamics import Dynamics, Transitions, spread

_FIRST_DECAY = 1.1  # λ before the first episode


def threshold(sigma: float, progress: float, largest_reward: float) -> float:
    """T = min(sigma / λ, T_max), where λ halves as `progress` through the run goes from 0 to 1."""
    return min(sigma * (1 + progress) / _FIRST_DECAY, largest_reward)


@dataclass(frozen=True)
class StateLayout:
    """Which coordinates of a state are swapped together, and which of them say who the user is."""

    component: tuple[int, ...]  # of each coordinate, counting from 0
    identity: slice

    @classmethod
    def plain(cls, size: int) -> "StateLayout":
        return cls(tuple(range(size)), slice(None))


@dataclass(frozen=True)
class Splicer:
    dynamics: Dynamics
    layout: StateLayout
    tolerance: float

    @torch.no_grad()
    def __call__(
        self, sources: Transitions, others: Transitions, same_user: Tensor, copies: int
    ) -> Transitions:
        """Up to `copies` counterfactuals of each source, each from one of the most similar of `others`.

        `same_user` is [sources, others], and marks the pairs to pass over.
        """
        nearest = self._nearest(sources, others, same_user, copies)
        source = sources.select(torch.arange(len(nearest)).repeat_interleave(nearest.shape[1]))
        donor = others.select(nearest.flatten())
        following, reward = self.dynamics.outcome(others.state, others.action)
        scale = torch.cat([spread(following), spread(reward)])

        component = torch.tensor(self.layout.component)
        alone = (component == torch.arange(int(component.max()) + 1)[:, None]).expand(
            len(donor.state), -1, -1
        )
        order = self._disturbance(source, donor, alone, scale).argsort(1)
        # Components that are harmless one at a time can matter together, so they are tried together too.
        together = alone[0][order].cumsum(1) > 0
        harmless = (self._disturbance(source, donor, together, scale) <= self.tolerance).cumprod(1).sum(1)
        swapped = together[torch.arange(len(order)), harmless - 1] & (harmless > 0)[:, None]

        made = source._replace(
            state=torch.where(swapped, donor.state, source.state),
            following=torch.where(swapped, donor.following, source.following),
        )
        return made.select((made.state != source.state).any(1))

    def _nearest(self, sources: Transitions, others: Transitions, same_user: Tensor, count: int) -> Tensor:
        who, candidates = (
            self.dynamics.standardised(batch.state)[:, self.layout.identity] for batch in (sources, others)
        )
        distance = torch.cdist(who, candidates).masked_fill(same_user, torch.inf)
        return distance.topk(min(count, len(candidates)), largest=False).indices

    def _disturbance(self, source: Transitions, donor: Transitions, swaps: Tensor, scale: Tensor) -> Tensor:
        """[sources, swaps]: how far each swap is from leaving every part's outcome, and the reward, alone.

        It is 0 if neither the reward nor the rest of the state depends on the swapped part, and that part
        would have moved as it did for the donor.
        """
        own, reward = self.dynamics.outcome(source.state, source.action)
        theirs, _ = self.dynamics.outcome(donor.state, donor.action)
        states = torch.where(swaps, donor.state[:, None], source.state[:, None])
        following, new_reward = self.dynamics.outcome(
            states, source.action[:, None].expand(-1, swaps.shape[1], -1)
        )
        claimed = torch.where(swaps, theirs[:, None], own[:, None])
        return (torch.cat([following - claimed, new_reward - reward[:, None]], 2) / scale).abs().amax(2)
