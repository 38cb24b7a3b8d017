"""BERT4Rec's cloze task (Sun et al., 2019): mask some clicks, and predict them from those on both sides."""

from dataclasses import replace

import torch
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

    def draw_masks(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Which inputs are masked, each window's length, and which targets are asked for.

        A slate is masked whole, so that none of it is context for the rest.
        """
        count, inputs = batch.windows.item.shape
        bounds = torch.searchsorted(batch.window, self.count(count + 1))
        anywhere = bounds[:-1] + (self.uniform(count).double() * bounds.diff()).long()
        length = batch.position[torch.where(self.uniform(count) < _CUT_SHARE, anywhere, bounds[1:] - 1)]
        drawn = self.uniform(count, inputs + 1) < self.settings.mask_share  # by moment
        drawn |= self.count(inputs + 1) == length[:, None]
        first, context_end = batch.first_row[:, None], self.logged.log.context_end
        moment = context_end[(first + self.count(inputs)).clamp(max=len(context_end) - 1)] - first
        masked = drawn.gather(1, moment.clamp(0, inputs))
        return masked, length, drawn[batch.window, batch.position] & (batch.position <= length[batch.window])

    def forward(self, batch: Batch, negatives: Tensor, log_chance: Tensor) -> Tensor:
        step = self.prepare(batch, negatives, log_chance)
        masked, length, asked = self.draw_masks(batch)
        outputs = self.network.fill_in(step.windows.item, masked, length, step.table)
        token = torch.minimum(batch.row - batch.first_row[batch.window], length[batch.window])
        states = replace(step.moments, position=token).read(outputs)
        moment = asked.nonzero()[:, 0]  # a GPU is waited for, and spared most of the softmax
        return self.ranking(CLICK, step, states, moment, batch.shown[moment], batch.click_weight[moment])
