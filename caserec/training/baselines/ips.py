"""IPS (Schnabel et al., 2016): a click counts in inverse proportion to its item's chance of being shown."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from caserec.config.baselines import IpsSettings
from caserec.histories import Histories
from caserec.training.batches import Batch
from caserec.training.losses import Objective, Step

MIN_PROPENSITY = 0.05  # clipping bounds the variance


def _target_rows(histories: Histories) -> np.ndarray:
    rows, _ = histories.rows()
    return rows if histories.target is None else rows[histories.target[rows]]


class InversePropensity(Objective):
    settings: IpsSettings

    @cached_property
    def inverse_propensity(self) -> Tensor:
        """For each item, from its impressions beside the most shown item's. The mean over clicks is 1."""
        shown, clicked = (
            np.bincount(histories.item[_target_rows(histories)], minlength=len(self.ids))
            for histories in (self.logged.impressions, self.logged.histories)
        )
        inverse = 1 / np.maximum((shown / shown.max()) ** self.settings.propensity_power, MIN_PROPENSITY)
        return self.tensor((inverse / np.average(inverse, weights=clicked)).astype(np.float32))

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        weight = batch.click_weight * self.inverse_propensity[batch.click_item]
        return super().click_loss(step, states, replace(batch, click_weight=weight))
