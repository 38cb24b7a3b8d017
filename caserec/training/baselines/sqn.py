"""SQN's objective (Xin et al., 2020): double Q-learning on the logged clicks regularises the softmax."""

import torch
from torch import Tensor
from torch.nn import functional

from caserec.config.baselines import SqnSettings
from caserec.models.baselines.sqn import Sqn
from caserec.models.tokenisers import lookup
from caserec.training.batches import Batch
from caserec.training.losses import Objective, Step, padded

_ACTIONS = 1024  # of the batch's candidates, among which the best next action is sought


def action_values(values: Tensor, vectors: Tensor) -> Tensor:
    return (values[:, :-1] * vectors).sum(1) + values[:, -1]


class DoubleQ(Objective):
    network: Sqn
    settings: SqnSettings

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        """A window is an episode, and the state after a click is the one before the next slate."""
        order = batch.window * self.settings.steps + batch.position
        following = torch.searchsorted(order, order, side="right")
        goes_on = functional.pad(batch.window, (0, 1), value=-1)[following] == batch.window
        moment, following, goes_on, weight = padded(
            self.count(len(order)), following * goes_on, goes_on, batch.click_weight
        )
        learner, judge = (self.network.values[int(index)] for index in self.rng.permutation(2))
        vectors = step.table.outputs
        with torch.no_grad():
            after = lookup(states, following)
            some = torch.randperm(len(step.negatives), device=self.device)[:_ACTIONS]
            actions = lookup(vectors, step.place[step.negatives[some]])
            best = actions[(learner(after)[:, :-1] @ actions.T).argmax(1)]
            future = action_values(judge(after), best) * goes_on
            wanted = self.rewards[batch.feedback[moment]] + self.settings.discount * future
        taken = lookup(vectors, step.place[batch.shown[moment]])
        errors = action_values(learner(lookup(states, moment)), taken) - wanted
        temporal_difference = (errors.square() * weight).sum()
        return super().click_loss(step, states, batch) + self.settings.q_loss * temporal_difference
