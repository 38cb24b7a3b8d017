"""Updates only the item vectors that a batch used, so that a step's cost does not grow with the catalogue."""

import math

import torch
from torch import Tensor, nn


class RowOptimiser:
    """AdamW and a running average for a table with sparse gradients.

    What they would do to an idle row is made up when the row is next used. Momentum only spreads a
    gradient over the following steps, so here each is applied at once.
    """

    def __init__(self, live: nn.Parameter, averaged: nn.Parameter, beta2: float, weight_decay: float) -> None:
        self.table, self.averaged = live, averaged
        self.beta2, self.weight_decay = beta2, weight_decay
        self.squares = torch.zeros_like(live)
        # Running logs of the factors that shrink the weights, the squared gradients and the average's lag.
        self.clock = torch.zeros(3, dtype=torch.float64)
        self.last_used = torch.zeros(len(live), 3, dtype=torch.float64)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        assert self.table.grad is not None
        gradient, self.table.grad = self.table.grad.coalesce(), None
        rows, values = gradient.indices()[0], gradient.values()
        self.clock[0] += math.log1p(-learning_rate * self.weight_decay)
        self.clock[1] += math.log(self.beta2)
        weights, squares = self._brought_up_to_date(rows)
        squares.addcmul_(values, values, value=1 - self.beta2)
        rate = learning_rate * math.sqrt(1 - math.exp(self.clock[1]))
        self.table.index_copy_(0, rows, weights.addcdiv_(values, squares.sqrt().add_(1e-9), value=-rate))
        self.squares.index_copy_(0, rows, squares)

    def average(self, share: float) -> None:
        """Move the average this share of the way to the weights."""
        self.clock[2] += math.log(max(1 - share, 1e-12))

    @torch.no_grad()
    def settle(self) -> None:
        """Bring every row up to date, before the average is read."""
        for rows in torch.arange(len(self.table)).split(2**14):
            self.table[rows], self.squares[rows] = self._brought_up_to_date(rows)

    def _brought_up_to_date(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        decay, forgetting, lag = (self.clock - self.last_used[rows]).exp().float().split(1, dim=1)
        self.last_used[rows] = self.clock
        weights = self.table.index_select(0, rows).mul_(decay)
        self.averaged.index_copy_(0, rows, weights.lerp(self.averaged.index_select(0, rows), lag))
        return weights, self.squares.index_select(0, rows).mul_(forgetting)
