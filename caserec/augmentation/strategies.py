"""What a rollout shows next: the paper's Random and Self-Improving strategies (section 3.3.2)."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.histories import Requests
from caserec.models.neural import NeuralModel
from caserec.models.prior import CLICK
from caserec.trends import Snapshot


class Strategy(ABC):
    """Each method scores the catalogue, [sequences, items]. The rollout shows the best item allowed."""

    @abstractmethod
    def replacement(self, logged_item: np.ndarray, items: int, generator: torch.Generator) -> Tensor: ...

    @abstractmethod
    def following(self, requests: Requests, prior: Tensor, generator: torch.Generator) -> Tensor: ...


class RandomStrategy(Strategy):
    def replacement(self, logged_item: np.ndarray, items: int, generator: torch.Generator) -> Tensor:
        return torch.rand(len(logged_item), items, generator=generator)

    def following(self, requests: Requests, prior: Tensor, generator: torch.Generator) -> Tensor:
        return torch.rand(prior.shape, generator=generator)


class SelfImprovingStrategy(Strategy):
    def __init__(self, recommender: NeuralModel, snapshot: Snapshot, noise: float) -> None:
        self.recommender, self.noise = recommender, noise
        self.table = recommender.catalogue(snapshot).table
        self.directions = functional.normalize(self.table.inputs[:-1])

    def replacement(self, logged_item: np.ndarray, items: int, generator: torch.Generator) -> Tensor:
        """Cosine similarity to the logged item's perturbed vector. The logged item itself is no change."""
        original = self.directions[logged_item]
        noise = torch.randn(original.shape, generator=generator).to(original.device)
        similarity = (original + self.noise * functional.normalize(noise)) @ self.directions.T
        similarity[np.arange(len(logged_item)), logged_item] = -2 - self.noise
        return similarity.cpu()

    def following(self, requests: Requests, prior: Tensor, generator: torch.Generator) -> Tensor:
        query = self.recommender.queries(self.recommender.readable(requests), self.table)[:, CLICK]
        return torch.addmm(self.table.bias[:-1, CLICK], query, self.table.outputs[:-1].T).cpu() + prior
