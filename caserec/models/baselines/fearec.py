"""FEARec (Du et al., 2023): each layer reads a band of frequencies, by attention and by autocorrelation.

The paper transforms a whole sequence to predict one click after it. Here every position predicts, so the
filter and the autocorrelation are worked out for each prefix, and neither sees a later click.
"""

import math

import torch
from torch import Tensor, nn

from caserec.config.learning import Architecture
from caserec.models.backbone import Backbone, Block, Dropout
from caserec.models.network import Network

_BAND_SHARE = 0.8  # of the spectrum, for each layer
_ATTENTION_SHARE = 0.5  # the rest is autocorrelation's


def band_pass(architecture: Architecture, layer: int) -> Tensor:
    """[steps, steps]: row t is the filter's output at t for a sequence that ends there.

    The band slides from the highest frequencies in the first layer to the lowest in the last.
    """
    steps, layers = architecture.steps, architecture.layers
    frequencies = steps // 2 + 1
    size = math.ceil(frequencies * max(_BAND_SHARE, 1 / layers))
    lowest = round((frequencies - size) * (1 - layer / max(layers - 1, 1)))
    band = torch.zeros(frequencies)
    band[lowest : lowest + size] = 1
    index = torch.arange(steps)
    return torch.fft.irfft(band, steps)[index[:, None] - index].tril()


def delay_weights(query: Tensor, key: Tensor, delays: int) -> Tensor:
    """[windows, t, s]: a softmax over the few delays t − s at which the prefix best matches itself."""
    index = torch.arange(query.shape[1], device=query.device)
    earlier = (index[:, None] - index).expand(len(query), -1, -1)  # turns a delay into a place, and back
    too_far, earlier = earlier < 0, earlier.clamp(min=0)
    products = (query @ key.mT).float().gather(2, earlier).masked_fill(too_far, 0) / query.shape[2]
    correlation = products.cumsum(1).masked_fill(too_far, -torch.inf)
    best, delay = correlation.topk(min(delays, len(index)), dim=2)
    return torch.zeros_like(products).scatter_add(2, earlier.gather(2, delay), best.softmax(2))


class HybridBlock(Block):
    band: Tensor

    def __init__(self, architecture: Architecture, dropout: Dropout, layer: int) -> None:
        super().__init__(architecture, dropout)
        self.register_buffer("band", band_pass(architecture, layer), persistent=False)
        self.delays = max(int(math.log(architecture.steps)), 1)

    def mix(self, query_key_value: Tensor, mask: Tensor, wanted: slice) -> Tensor:
        tokens = query_key_value.shape[1]
        filtered = self.band[:tokens, :tokens].expand(len(query_key_value), -1, -1) @ query_key_value
        query, key, value = filtered.chunk(3, dim=-1)
        delayed = delay_weights(query, key, self.delays)[:, wanted] @ value
        return torch.lerp(delayed, super().mix(filtered, mask, wanted), _ATTENTION_SHARE)


class FeaRec(Network):
    def build_backbone(self) -> nn.Module:
        architecture, backbone = self.architecture, Backbone(self.architecture)
        backbone.blocks = nn.ModuleList(
            HybridBlock(architecture, backbone.dropout, layer) for layer in range(architecture.layers)
        )
        return backbone
