"""SQN's network (Xin et al., 2020): SASRec with two heads of action values, which only training reads."""

from collections.abc import Sequence

from torch import nn

from caserec.config.learning import Architecture
from caserec.models.network import Network


class Sqn(Network):
    def __init__(self, architecture: Architecture, rewards: Sequence[float], *sizes: int) -> None:
        super().__init__(architecture, rewards, *sizes)
        # Each gives a vector to multiply an item's by, and then the part of Q that all items share.
        self.values = nn.ModuleList(nn.Linear(architecture.width, architecture.width + 1) for _ in range(2))
