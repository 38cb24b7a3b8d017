"""Muon (Jordan et al., 2024): momentum whose singular values are all set near 1.

torch's own takes one matrix at a time, which for ours costs more in calls than in arithmetic, and it reads
its learning rate on the host, which a CUDA graph cannot.
"""

import torch
from torch import Tensor, nn

from caserec.models.backbone import Block

_RATE = 7  # times AdamW's: about the same step for each weight
_MOMENTUM = 0.9
_ITERATIONS, _QUINTIC = 4, (3.4445, -4.775, 2.0315)


def block_matrices(network: nn.Module) -> list[Tensor]:
    blocks = (module for module in network.modules() if isinstance(module, Block))
    return [weights for block in blocks for weights in block.parameters() if weights.dim() == 2]


class Muon:
    """Each matrix is a stack of squares, such as attention's queries, keys and values."""

    def __init__(
        self, matrices: list[Tensor], learning_rate: Tensor, weight_decay: float, dtype: torch.dtype
    ) -> None:
        self.matrices, self.learning_rate = matrices, learning_rate
        self.weight_decay, self.dtype = weight_decay, dtype
        self.momentum = torch.zeros_like(_squares(matrices))

    @torch.no_grad()
    def step(self) -> None:
        gradient = _squares([matrix.grad for matrix in self.matrices if matrix.grad is not None])
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        direction = orthogonalised(gradient.lerp_(self.momentum, _MOMENTUM).to(self.dtype))
        change = direction.add(_squares(self.matrices), alpha=self.weight_decay) * (
            _RATE * self.learning_rate
        )
        parts = change.flatten(0, 1).split([max(matrix.shape) for matrix in self.matrices])
        for matrix, part in zip(self.matrices, parts, strict=True):
            _tall(matrix).sub_(part)


def orthogonalised(squares: Tensor) -> Tensor:
    """Newton-Schulz iterations, which stop once the singular values are roughly equal."""
    linear, cubic, quintic = _QUINTIC
    squares = squares / (squares.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_ITERATIONS):
        gram = squares @ squares.mT
        odd_powers = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        squares = torch.baddbmm(squares, odd_powers, squares, beta=linear)
    return squares


def _tall(matrix: Tensor) -> Tensor:
    return matrix if len(matrix) >= matrix.shape[1] else matrix.T


def _squares(matrices: list[Tensor]) -> Tensor:
    stacked = torch.cat([_tall(matrix) for matrix in matrices])
    return stacked.unflatten(0, (-1, stacked.shape[1]))
