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
    def _stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """For each click, the rows of impressions from just after the click before it, through its own."""
        impressions = self.logged.impressions
        rows, owner = impressions.rows()
        rows, owner = rows[impressions.clicked[rows]], owner[impressions.clicked[rows]]
        return np.where(np.diff(owner, prepend=-1), impressions.start[owner], np.roll(rows, 1) + 1), rows + 1

    def draw_exposures(self, batch: Batch) -> np.ndarray:
        """For each click, an item that the system chose to show on the way to it."""
        impressions = self.logged.impressions
        first, end = (rows[batch.row] for rows in self._stretches)
        rows = self.rng.integers(first, end)
        if impressions.target is not None:
            rows = np.where(impressions.target[rows], rows, end - 1)
        return impressions.item[rows]

    def forward(self, batch: Batch, negatives: np.ndarray, log_chance: np.ndarray) -> Tensor:
        return super().forward(replace(batch, shown=self.draw_exposures(batch)), negatives, log_chance)

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        moment = self.rng.integers(len(states), size=_MOMENTS)
        # The exposure simulator reads the recommender's states and item vectors, and never moves them.
        frozen = replace(step, table=replace(step.table, outputs=step.table.outputs.detach()))
        weight = np.ones(_MOMENTS, np.float32)
        simulator = self.ranking(EXPOSURE, frozen, states.detach(), moment, batch.shown[moment], weight)
        chosen, log_chance = lookup(states, self.tensor(moment)), self.tensor(step.log_chance)
        with torch.no_grad():
            log_exposure = (self._logits(EXPOSURE, step, chosen) - log_chance).log_softmax(1)
        # The paper's scores are odds against a uniformly drawn item.
        logits = self._logits(CLICK, step, chosen)
        uniform = (logits - log_chance).logsumexp(1, keepdim=True) - (-log_chance).logsumexp(0)
        clicked = self.tensor(batch.click_item[moment])[:, None] == self.tensor(step.negatives)
        robust = worst_case(((logits - uniform).sigmoid() - clicked.float()).square(), log_exposure).sum()
        extra = (simulator + self.settings.robust_loss * robust) * len(states) / _MOMENTS
        return super().click_loss(step, states, batch) + extra

    def _logits(self, head: int, step: Step, states: Tensor) -> Tensor:
        candidate = self.tensor(step.place[step.negatives])
        products = self.network.heads[head](states) @ lookup(step.table.outputs, candidate).T
        return products + lookup(step.table.bias[:, head], candidate)
