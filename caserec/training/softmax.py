"""Cross-entropy over shared candidates, with its gradient worked out in the same pass.

The [targets, candidates] logits are most of a step's memory traffic, and autograd would cross them
several more times.
"""

from typing import Any

import torch
from torch import Tensor

_CPU_CHUNK_CELLS = 2**19  # logits that stay in the processor's cache
_GPU_CHUNK_CELLS = 2**28


class CandidateSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,  # [targets, width]
        candidates: Tensor,  # [candidates, width]; the first is a spare place for each target's own logit
        bias: Tensor,  # [candidates]
        target_logit: Tensor,  # [targets]
        prior: Tensor,  # [snapshots, candidates]
        snapshot: Tensor,  # [targets]
        twin: Tensor,  # [targets]: the target's own place among the candidates, or 0
        weight: Tensor,  # [targets]
    ) -> Tensor:
        dtype = query.dtype
        candidates, offsets = candidates.to(dtype), (prior + bias).to(dtype)
        # With a column of ones, one product gives the gradients of the candidates and of their biases.
        weighted = (
            (torch.nn.functional.pad(query, (0, 1), value=1) * weight[:, None]).to(dtype).T.contiguous()
        )
        query_grad = torch.empty_like(query)
        candidate_grad = bias.new_zeros(len(weighted), len(candidates))
        chance = torch.empty_like(target_logit)
        cells = _GPU_CHUNK_CELLS if query.is_cuda else _CPU_CHUNK_CELLS
        rows = 256 * max(round(cells / len(candidates) / 256), 1)
        # Fresh memory for each chunk would cost a page fault for every 4 kB.
        space = query.new_empty(2, min(rows, len(query)), len(candidates))
        each, masked = torch.arange(space.shape[1], device=query.device), query.new_full((), -torch.inf)
        for first in range(0, len(query), rows):
            chunk = slice(first, first + rows)
            logits, chances = space[:, : len(query[chunk])]
            torch.index_select(offsets, 0, snapshot[chunk], out=logits).addmm_(query[chunk], candidates.T)
            logits[each[: len(logits)], twin[chunk]] = masked  # scatter_ would copy bfloat16 logits twice
            logits[:, 0] = target_logit[chunk]
            torch.softmax(logits, 1, out=chances)
            chance[chunk] = chances[:, 0]
            chances[:, 0] = 0
            torch.mm(chances, candidates, out=query_grad[chunk])
            candidate_grad += weighted[:, chunk] @ chances
        ctx.save_for_backward(query_grad * weight[:, None], candidate_grad, (chance - 1) * weight)
        return -(chance.clamp(min=1e-30).log() * weight).sum()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        query, candidates, target = (saved * grads[0] for saved in ctx.saved_tensors)
        return query, candidates[:-1].T, candidates[-1], target, None, None, None, None
