"""A second look at the best items of a list, with evidence too costly to gather for a whole catalogue."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_HIDDEN = 24
_LIMIT = 4  # standard deviations: a candidate from far down the catalogue is unlike any fitted item


class Reranker(nn.Module):
    """Adds a correction to each item's log share of the next click. Until it is fitted, that is zero."""

    mean: Tensor
    scale: Tensor
    counterfactual_share: Tensor  # of the exposure under which the final scores predict a click

    def __init__(self, features: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.zeros(features))
        self.register_buffer("counterfactual_share", torch.zeros(()))
        self.first = nn.Linear(features, _HIDDEN + 1)  # its last output skips the hidden layer
        self.second = nn.Linear(_HIDDEN, 1, bias=False)
        nn.init.uniform_(self.first.weight, -(features**-0.5), features**-0.5, generator)
        nn.init.zeros_(self.first.weight[-1])
        nn.init.zeros_(self.first.bias)
        nn.init.zeros_(self.second.weight)

    def standardised(self, features: Tensor) -> Tensor:
        return (features - self.mean).mul_(self.scale).clamp_(-_LIMIT, _LIMIT)

    def forward(self, standardised: Tensor) -> Tensor:
        first = self.first(standardised)
        return first[..., -1] + self.second(functional.silu(first)[..., :-1])[..., 0]


def mix_exposures(logged: Tensor, uniform: Tensor, share: float) -> Tensor:
    """Log shares of the next click, were `share` of the impressions drawn evenly from the catalogue."""
    return torch.logaddexp(logged + math.log1p(-share), uniform + math.log(share))
