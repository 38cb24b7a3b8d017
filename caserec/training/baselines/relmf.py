"""RelMF's loss (Saito et al., 2020): an unbiased estimate of the log loss on every item's relevance."""

import torch
from torch import Tensor
from torch.nn import functional

from caserec.models.prior import CLICK
from caserec.models.tokenisers import lookup
from caserec.training.baselines.ips import InversePropensity
from caserec.training.batches import Batch
from caserec.training.losses import Step, padded


def relevance_loss(logit: Tensor, label: Tensor) -> Tensor:
    """A label is a click over its propensity. One above 1 would leave the loss with no lower bound."""
    return (functional.softplus(logit) - label * logit).clamp(min=0)


class PointwiseRelevance(InversePropensity):
    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        moment, item, weight = padded(batch.click_moment, batch.click_item, batch.click_weight)
        states = lookup(states, moment)
        query, outputs = self.network.heads[CLICK](states), step.table.outputs
        bias, stands_for = step.table.bias[:, CLICK], (-step.log_chance).exp()
        candidate, target = step.place[step.negatives], step.place[item]
        # Biases start as log counts, and a sigmoid needs shares. Neither term changes a ranking.
        level = self.network.keenness(states)[:, 0].float() - (bias[candidate].exp() * stands_for).sum().log()
        logits = torch.addmm(bias[candidate], query, lookup(outputs, candidate).T) + level[:, None]
        logit = (query * lookup(outputs, target)).sum(1) + lookup(bias, target) + level
        label = self.inverse_propensity[item]
        with torch.autocast(states.device.type, enabled=False):
            as_negatives = functional.softplus(logits) @ stands_for  # the catalogue, with the target in it
            losses = as_negatives - functional.softplus(logit) + relevance_loss(logit, label)
            return losses @ weight
