"""Cross-entropy over shared candidates, with its gradient worked out in the same pass.

The [targets, candidates] logits are most of a step's memory traffic, and autograd would cross them
several more times.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_CPU_LANE_CELLS = 2**22  # logits that stay in the processor's cache
_GPU_LANE_CELLS = 2**28
_MAX_LANES = 8
_BITS = math.log2(math.e)  # in a nat: exp2 is quicker than exp
_FAR = 2.0**13  # bits: odds this far down are zero
_MAX_ODDS = 2.0**80  # against a target: one that overflowed would spoil every candidate's gradient


class CandidateSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,  # [targets, width]
        candidates: Tensor,  # [candidates, width]; the first is a spare place that counts for nothing
        bias: Tensor,  # [candidates]
        target_logit: Tensor,  # [targets]
        prior: Tensor,  # [snapshots, candidates]
        snapshot: Tensor,  # [targets]
        twin: Tensor,  # [targets]: the target's own place among the candidates, or 0
        weight: Tensor,  # [targets]
    ) -> Tensor:
        dtype, (targets, width) = query.dtype, query.shape
        by_snapshot = prior.to(dtype).contiguous() if len(prior) > 1 else None
        common = (bias + prior[0] if by_snapshot is None else bias) * _BITS
        common[:1].fill_(-_FAR)
        common = common.to(dtype)[:, None]
        # Two more columns add the offsets that all targets share, and subtract each one's own logit.
        # That keeps the odds in range with no pass to find their maximum.
        own_logit = torch.where(weight != 0, target_logit * _BITS, _FAR)
        shift = own_logit.to(dtype)
        own_odds = torch.exp2(own_logit - shift)
        rows = torch.cat([query * _BITS, torch.ones_like(shift)[:, None], -shift[:, None]], dim=1)
        columns = torch.cat([candidates.to(dtype), common, torch.ones_like(common)], dim=1)
        weighted = functional.pad(query, (0, 1), value=1) * weight[:, None]

        # Each thread gets a lane of rows through every operation, so its logits never leave its own cache.
        on_cpu = query.device.type == "cpu"
        lanes = math.gcd(targets, torch.get_num_threads(), _MAX_LANES) if on_cpu else 1
        lane_rows = (_CPU_LANE_CELLS if on_cpu else _GPU_LANE_CELLS) // max(len(candidates), 4096)
        step = lanes * max(lane_rows // 256, 1) * 256
        vectors, columns = (
            part.expand(lanes, -1, -1).contiguous() for part in (candidates.to(dtype), columns)
        )
        query_grad, total = torch.empty_like(query), torch.empty_like(own_odds)
        candidate_grad = bias.new_zeros(lanes, width + 1, len(candidates))
        space = query.new_empty(min(step, targets), len(candidates))  # fresh memory costs page faults
        for first in range(0, targets, step):
            chunk = slice(first, first + step)
            odds = space[: len(rows[chunk])]
            in_lanes, asking = (part.unflatten(0, (lanes, -1)) for part in (odds, rows[chunk]))
            if by_snapshot is None:
                torch.bmm(asking, columns.mT, out=in_lanes)
            else:
                torch.index_select(by_snapshot, 0, snapshot[chunk], out=odds)
                in_lanes.baddbmm_(asking, columns.mT, beta=_BITS)
            odds.exp2_()[torch.arange(len(odds), device=odds.device), twin[chunk]] = odds.new_zeros(())
            others = odds.sum(1)
            if not on_cpu or others.max() > _MAX_ODDS:  # asking would stall a GPU
                others = odds.clamp_(max=_MAX_ODDS).sum(1)
            total[chunk] = own_odds[chunk] + others
            torch.bmm(in_lanes, vectors, out=query_grad[chunk].unflatten(0, (lanes, -1)))
            shares = (weighted[chunk] / total[chunk, None]).to(dtype).unflatten(0, (lanes, -1))
            candidate_grad += shares.mT.contiguous() @ in_lanes
        chance = own_odds / total
        ctx.save_for_backward(
            query_grad * (weight / total)[:, None], candidate_grad.sum(0), (chance - 1) * weight
        )
        return -(chance.log() * weight).sum()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        query, candidates, target = (saved * grads[0] for saved in ctx.saved_tensors)
        return query, candidates[:-1].T.contiguous(), candidates[-1], target, None, None, None, None
