"""The causal transformer that every neural model shares (eq. 11)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from caserec.config.learning import Architecture

_ALL = slice(None)
# Tokens: the same in every window, or each one's window and position, with at least one in every window.
Wanted = slice | tuple[Tensor, Tensor]
Past = Callable[[Tensor], Tensor]  # keeps new tokens, and gives them back after the earlier ones


class Dropout(nn.Module):
    """On a CPU it cuts each mask from a longer one, since drawing them costs a quarter of a step."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.generator: torch.Generator | None = None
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
            kept = x.new_empty(4 * x.numel()).bernoulli_(1 - self.rate, generator=self.generator)
            masks = self._masks[x.dtype] = kept.div_(1 - self.rate)
        offset = int(torch.randint(len(masks) - x.numel() + 1, (), generator=self.generator))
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
        norm, project = self.attention_in
        new = norm(x)
        seen = past(new) if past else new
        if isinstance(wanted, slice):
            mixed = self.mix(project(seen), mask, wanted)
            x = x[:, wanted]
        else:
            window, position = wanted
            mask = mask.expand(len(x), -1, -1, -1)[window, :, position]
            mixed = self._mix_one(new[wanted], seen if len(window) == len(x) else seen[window], mask)
            x = x[wanted][:, None]
        x = x + self.dropout(self.attention_out(mixed))
        return x + self.dropout(self.feed_forward(x))

    def mix(self, query_key_value: Tensor, mask: Tensor, wanted: slice) -> Tensor:
        """[windows, wanted tokens, width] from [windows, tokens, 3 * width]."""
        query, key, value = query_key_value.unflatten(-1, (3, self.heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in (query[:, wanted], key, value))
        return _attend(query, key, value, mask[:, :, wanted]).transpose(1, 2).flatten(2)

    def _mix_one(self, looking: Tensor, seen: Tensor, mask: Tensor) -> Tensor:
        """`mix` for single tokens. The key and value weights act on each of those, not on all it sees."""
        weight, bias = self.attention_in[1].parameters()
        to_query, to_key, to_value = weight.unflatten(0, (3, self.heads, -1))
        query_bias, _, value_bias = bias.view(3, self.heads, 1, -1)  # a softmax ignores the keys'
        query = torch.baddbmm(query_bias, looking.expand(self.heads, -1, -1), to_query.mT)
        probes, seen = (query @ to_key).transpose(0, 1)[:, None], seen[:, None]
        found = functional.scaled_dot_product_attention(
            probes, seen, seen, mask[:, None], scale=query.shape[2] ** -0.5
        )
        values = torch.baddbmm(value_bias, found[:, 0].transpose(0, 1), to_value.mT)
        return values.transpose(0, 1).flatten(1)[:, None]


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
            passed_on = wanted if number == len(self.blocks) or x.shape[1] == 1 else _ALL
            x = block(x, mask, passed_on, past[number - 1] if past else None)
        return self.norm_out(x)
