"""IPS (Schnabel et al., 2016): a click counts in inverse proportion to its item's chance of being shown."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from caserec.config.baselines import IpsSettings
from caserec.training.batches import Batch
from caserec.training.losses import Objective, Step

MIN_PROPENSITY = 0.05  # clipping bounds the variance


class InversePropensity(Objective):
    settings: IpsSettings

    @cached_property
    def inverse_propensity(self) -> np.ndarray:
        """For each item, from its impressions beside the most shown item's. The mean over clicks is 1."""
        histories = self.logged.impressions
        rows, _ = histories.rows()
        shown = np.bincount(histories.item[rows], minlength=len(self.ids))
        inverse = 1 / np.maximum((shown / shown.max()) ** self.settings.propensity_power, MIN_PROPENSITY)
        return (inverse / inverse[self.logged.histories.item].mean()).astype(np.float32)

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        weight = batch.click_weight * self.inverse_propensity[batch.click_item]
        return super().click_loss(step, states, replace(batch, click_weight=weight))
