"""DRO (Yang et al., 2024): also minimise the worst error over distributions near the system's exposure."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from caserec.config.baselines import DroSettings
from caserec.models.prior import CLICK, EXPOSURE
from caserec.models.tokenisers import lookup
from caserec.training.batches import Batch
from caserec.training.losses import Objective, Step

_MOMENTS = 256  # of a batch, for the terms that read every candidate


def worst_case(errors: Tensor, log_exposure: Tensor) -> Tensor:
    """The dual of the largest expected error within a KL ball around the exposure, at temperature 1."""
    return (errors + log_exposure).logsumexp(-1)


class RobustToExposure(Objective):
    settings: DroSettings

    @cached_property
    def _stretches(self) -> list[Tensor]:
        """For each click, the rows of impressions from just after the click before it, through its own."""
        impressions = self.logged.impressions
        rows, owner = impressions.rows()
        rows, owner = rows[impressions.clicked[rows]], owner[impressions.clicked[rows]]
        first = np.where(np.diff(owner, prepend=-1), impressions.start[owner], np.roll(rows, 1) + 1)
        return [self.tensor(first), self.tensor(rows + 1)]

    @cached_property
    def _impressions(self) -> tuple[Tensor, Tensor | None]:
        """Each one's item, and whether it is a target."""
        item, target = self.logged.impressions.item, self.logged.impressions.target
        return self.tensor(item), None if target is None else self.tensor(target)

    def draw_exposures(self, batch: Batch) -> Tensor:
        """For each click, an item that the system chose to show on the way to it."""
        item, target = self._impressions
        first, end = (rows[batch.row] for rows in self._stretches)
        rows = first + (self.uniform(len(first)).double() * (end - first)).long()
        if target is not None:
            rows = torch.where(target[rows], rows, end - 1)
        return item[rows].long()

    def forward(self, batch: Batch, negatives: Tensor, log_chance: Tensor) -> Tensor:
        return super().forward(replace(batch, shown=self.draw_exposures(batch)), negatives, log_chance)

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        moment = torch.randint(len(states), (_MOMENTS,), device=self.device)
        # The exposure simulator reads the recommender's states and item vectors, and never moves them.
        frozen = replace(step, table=replace(step.table, outputs=step.table.outputs.detach()))
        weight = batch.weight[moment]
        simulator = self.ranking(EXPOSURE, frozen, states.detach(), moment, batch.shown[moment], weight)
        chosen, log_chance = lookup(states, moment), step.log_chance
        with torch.no_grad():
            log_exposure = (self._logits(EXPOSURE, step, chosen) - log_chance).log_softmax(1)
        # The paper's scores are odds against a uniformly drawn item.
        logits = self._logits(CLICK, step, chosen)
        uniform = (logits - log_chance).logsumexp(1, keepdim=True) - (-log_chance).logsumexp(0)
        clicked = batch.click_item[moment][:, None] == step.negatives
        robust = worst_case(((logits - uniform).sigmoid() - clicked.float()).square(), log_exposure).sum()
        extra = (simulator + self.settings.robust_loss * robust) * len(states) / _MOMENTS
        return super().click_loss(step, states, batch) + extra

    def _logits(self, head: int, step: Step, states: Tensor) -> Tensor:
        candidate = step.place[step.negatives]
        products = self.network.heads[head](states) @ lookup(step.table.outputs, candidate).T
        return products + lookup(step.table.bias[:, head], candidate)
