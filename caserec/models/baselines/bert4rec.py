"""BERT4Rec (Sun et al., 2019): attention in both directions, which fills in masked clicks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture
from caserec.models.network import ItemTable, Moments, Network
from caserec.models.tokenisers import lookup
from caserec.models.windows import Windows


class Bert4Rec(Network):
    def __init__(self, architecture: Architecture, rewards: Sequence[float], *sizes: int) -> None:
        super().__init__(architecture, rewards, *sizes)
        self.mask_token = nn.Parameter(0.02 * torch.randn(architecture.width))

    def fill_in(self, item: Tensor, masked: Tensor, length: Tensor, items: ItemTable) -> Tensor:
        """[windows, positions, width] for each window's first `length` clicks and a mask token after them."""
        before_end = length[:, None] - torch.arange(item.shape[1] + 1, device=item.device)
        masked = functional.pad(masked, (0, 1)) | (before_end <= 0)
        tokens = functional.pad(lookup(items.inputs, item), (0, 0, 0, 1))
        tokens = torch.where(masked[..., None], self.mask_token, tokens)
        # Positions count from the end, as they do in the paper's left-padded sequences.
        tokens = tokens + self.tokeniser.get_submodule("position")(before_end.clamp(min=0))
        return self.backbone(tokens, torch.where(before_end < 0, -torch.inf, 0.0)[:, None, None])

    def states(self, windows: Windows, items: ItemTable, moments: Moments) -> Tensor:
        """Each moment takes a pass of its own, or it would see the clicks after it."""
        item = windows.item[moments.window]
        outputs = self.fill_in(item, torch.zeros_like(item, dtype=torch.bool), moments.position, items)
        return outputs[torch.arange(len(item), device=item.device), moments.position]
