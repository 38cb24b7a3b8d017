"""FEARec's regularisers (Du et al., 2023): views of a history agree, as vectors and as spectra."""

import torch
from torch import Tensor
from torch.nn import functional

from caserec.config.baselines import FeaRecSettings
from caserec.training.batches import Batch
from caserec.training.losses import Objective, Step

_PAIRS = 256  # of a batch's targets; the paper's batch


def same_target_partners(item: Tensor) -> Tensor:
    """For each target, another with the same item, or itself if there is none."""
    shuffled = torch.randperm(len(item), device=item.device)
    order = shuffled[item[shuffled].argsort(stable=True)]
    first, end = (torch.searchsorted(item[order], item[order], side=side) for side in ("left", "right"))
    following = torch.arange(1, len(item) + 1, device=item.device)
    return order[torch.where(following < end, following, first)][order.argsort()]


class Contrastive(Objective):
    settings: FeaRecSettings

    def click_loss(self, step: Step, states: Tensor, batch: Batch) -> Tensor:
        """One view is the history under other dropout; the other is a history with the same next click."""
        again = self.network.states(step.windows, step.table, step.moments)
        chosen = torch.randperm(len(batch.shown), device=self.device)[:_PAIRS]
        partner = same_target_partners(batch.shown)[chosen]
        views = torch.stack([again[chosen], states[partner]]).float()
        with torch.autocast(states.device.type, enabled=False):
            contrast = self._contrast(views.flatten(0, 1), batch.shown[chosen].repeat(2))
            spectra = torch.fft.rfft(views[0] - views[1], norm="ortho").abs().mean()
        extra = self.settings.contrastive_loss * contrast + self.settings.frequency_loss * spectra
        return super().click_loss(step, states, batch) + len(states) * extra

    @staticmethod
    def _contrast(views: Tensor, item: Tensor) -> Tensor:
        """InfoNCE, in which no view is a negative for another with the same target."""
        index = torch.arange(len(views), device=views.device)
        positive = index.roll(len(views) // 2)
        left_out = (item[:, None] == item) & (index != positive[:, None])
        similarity = views @ views.T / views.shape[1] ** 0.5
        return functional.cross_entropy(similarity.masked_fill(left_out, -torch.inf), positive)
