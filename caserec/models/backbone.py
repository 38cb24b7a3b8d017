"""The causal transformer that every neural model shares (eq. 11)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture

_ALL = slice(None)
Wanted = slice | Tensor  # tokens: the same in every window, or one for each
Past = Callable[[Tensor], Tensor]  # puts earlier tokens' queries, keys and values before the new ones


def _pick(x: Tensor, wanted: Wanted) -> Tensor:
    if isinstance(wanted, slice):
        return x[:, wanted]
    return x.expand(len(wanted), *x.shape[1:])[torch.arange(len(wanted), device=x.device), wanted, None]


class Dropout(nn.Module):
    """On a CPU it cuts each mask from a longer one, since drawing them costs a quarter of a step."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self._masks: dict[torch.dtype, Tensor] = {}

    def train(self, mode: bool = True) -> "Dropout":
        self._masks = {}
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if x.device.type != "cpu":
            return functional.dropout(x, self.rate)
        masks = self._masks.get(x.dtype)
        if masks is None or len(masks) < 2 * x.numel():
            masks = self._masks[x.dtype] = functional.dropout(x.new_ones(4 * x.numel()), self.rate)
        offset = int(torch.randint(len(masks) - x.numel() + 1, ()))
        return x * masks[offset : offset + x.numel()].view(x.shape)


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    mask = mask.to(query.dtype)
    if query.device.type != "cpu" or query.dtype == torch.float32:
        return functional.scaled_dot_product_attention(query, key, value, mask)
    # In bfloat16 on a CPU, the fused kernel's backward pass is several times slower than plain products.
    query, key, value = query.contiguous(), key.contiguous(), value.contiguous()
    return torch.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1) @ value


class Block(nn.Module):
    def __init__(self, architecture: Architecture, dropout: Dropout) -> None:
        super().__init__()
        width = architecture.width
        self.heads = architecture.heads
        self.dropout = dropout
        self.attention_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attention_out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
        )

    def forward(self, x: Tensor, mask: Tensor, wanted: Wanted = _ALL, past: Past | None = None) -> Tensor:
        projected = past(self.attention_in(x)) if past else self.attention_in(x)
        x = _pick(x, wanted) + self.dropout(self.attention_out(self.mix(projected, mask, wanted)))
        return x + self.dropout(self.feed_forward(x))

    def mix(self, query_key_value: Tensor, mask: Tensor, wanted: Wanted) -> Tensor:
        """[windows, wanted tokens, width] from [windows, tokens, 3 * width]."""
        query, key, value = query_key_value.unflatten(-1, (3, self.heads, -1)).unbind(2)
        parts = (_pick(query, wanted), key, value, _pick(mask.transpose(1, 2), wanted))
        return _attend(*(part.transpose(1, 2) for part in parts)).transpose(1, 2).flatten(2)


class Backbone(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.dropout = Dropout(architecture.dropout)
        self.blocks = nn.ModuleList(Block(architecture, self.dropout) for _ in range(architecture.layers))
        self.norm_in = nn.LayerNorm(architecture.width)
        self.norm_out = nn.LayerNorm(architecture.width)

    def forward(
        self, tokens: Tensor, mask: Tensor, wanted: Wanted = _ALL, past: Sequence[Past] = ()
    ) -> Tensor:
        """[windows, tokens, width] in, and the wanted tokens out. The mask is added to attention logits."""
        x = self.dropout(self.norm_in(tokens))
        for number, block in enumerate(self.blocks, 1):
            passed_on = wanted if number == len(self.blocks) else slice(-x.shape[1], None)
            x = block(x, mask, passed_on, past[number - 1] if past else None)
        return self.norm_out(x)
