"""GRU4Rec (Hidasi et al., 2016): a recurrent network over clicks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture
from caserec.models.backbone import Dropout
from caserec.models.network import ItemTable, Moments, Network
from caserec.models.tokenisers import lookup
from caserec.models.windows import Windows

_HIDDEN_PER_WIDTH = 2


class Recurrence(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, hidden = architecture.width, _HIDDEN_PER_WIDTH * architecture.width
        self.dropout = Dropout(architecture.dropout)
        self.norm_in = nn.LayerNorm(width)
        self.gru = nn.GRU(width, hidden, architecture.layers, batch_first=True)
        self.out = nn.Sequential(nn.Linear(hidden, width), nn.LayerNorm(width))

    def forward(self, clicks: Tensor) -> Tensor:
        """[windows, clicks, width] in, and out a state from before each click and after the last."""
        with torch.autocast(clicks.device.type, enabled=False):  # rounding would build up step by step
            hidden, _ = self.gru(self.dropout(self.norm_in(clicks)))
        return self.out(self.dropout(functional.pad(hidden, (0, 0, 1, 0))))


class Gru4Rec(Network):
    def build_backbone(self) -> nn.Module:
        return Recurrence(self.architecture)

    def states(self, windows: Windows, items: ItemTable, moments: Moments) -> Tensor:
        return moments.read(self.backbone(lookup(items.inputs, windows.item)))
