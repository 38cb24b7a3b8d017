"""BERT4Rec's cloze task (Sun et al., 2019): mask some clicks, and predict them from those on both sides."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from caserec.config.baselines import Bert4RecSettings
from caserec.models.baselines.bert4rec import Bert4Rec
from caserec.models.prior import CLICK
from caserec.training.batches import Batch
from caserec.training.losses import Objective

_CUT_SHARE = 0.5  # windows that end at a random target, so that the last mask is not always the same click


class Cloze(Objective):
    network: Bert4Rec
    settings: Bert4RecSettings

    def draw_masks(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which inputs are masked, each window's length, and which targets are asked for.

        A slate is masked whole, so that none of it is context for the rest.
        """
        count, inputs = batch.windows.item.shape
        bounds = np.searchsorted(batch.window, np.arange(count + 1))
        cut = self.rng.random(count) < _CUT_SHARE
        length = batch.position[np.where(cut, self.rng.integers(bounds[:-1], bounds[1:]), bounds[1:] - 1)]
        drawn = self.rng.random((count, inputs + 1)) < self.settings.mask_share  # by moment
        drawn[np.arange(count), length] = True
        first, context_end = batch.first_row[:, None], self.logged.context_end
        moment = context_end.take(first + np.arange(inputs), mode="clip") - first
        masked = np.take_along_axis(drawn, moment.clip(0, inputs), axis=1)
        return masked, length, drawn[batch.window, batch.position] & (batch.position <= length[batch.window])

    def forward(self, batch: Batch, negatives: np.ndarray, log_chance: np.ndarray) -> Tensor:
        step = self.prepare(batch, negatives, log_chance)
        masked, length, asked = self.draw_masks(batch)
        outputs = self.network.fill_in(
            step.windows.item, self.tensor(masked), self.tensor(length), step.table
        )
        token = np.minimum(batch.row - batch.first_row[batch.window], length[batch.window])
        states = replace(step.moments, position=self.tensor(token)).read(outputs)
        moment = np.flatnonzero(asked)
        return self.ranking(CLICK, step, states, moment, batch.shown[moment], batch.click_weight[moment])
