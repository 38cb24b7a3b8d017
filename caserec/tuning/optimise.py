"""Small, smooth fits."""

from collections.abc import Callable

import torch
from torch import Tensor


def minimise(loss: Callable[[Tensor], Tensor], initial: Tensor) -> Tensor:
    weights = initial.clone().requires_grad_()
    optimiser = torch.optim.LBFGS(
        [weights], max_iter=60, tolerance_change=1e-7, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        value = loss(weights)
        value.backward()
        return value

    optimiser.step(closure)
    return weights.detach()
