"""What every model offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor

from caserec.histories import Requests, Vocabulary
from caserec.trends import Snapshot


@dataclass(frozen=True)
class ModelState:
    """A model as plain data, so that storing it needs no pickle."""

    values: dict[str, Any] = field(default_factory=dict)  # JSON
    tensors: dict[str, Tensor] = field(default_factory=dict)
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)


class Model(ABC):
    """Requests and results use the snapshot's item codes, whatever vocabulary the model was trained on."""

    kind: ClassVar[str]

    @abstractmethod
    def score(self, requests: Requests, snapshot: Snapshot) -> Tensor:
        """[requests, items], on the CPU: higher first, and minus infinity for what it cannot recommend."""

    def read(self, requests: Requests, snapshot: Snapshot) -> "Reading":
        return Reading(self, requests, snapshot)

    @abstractmethod
    def state(self) -> ModelState: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: ModelState) -> Self: ...


class Reading:
    """What a model makes of a batch of requests. One with more to offer than `score` extends it."""

    reranks = False

    def __init__(self, model: Model, requests: Requests, snapshot: Snapshot) -> None:
        self.model, self.requests, self.snapshot = model, requests, snapshot

    def scores(self) -> Tensor:
        return self.model.score(self.requests, self.snapshot)

    def rerank(self, items: np.ndarray, log_share: Tensor) -> Tensor:
        """[requests, k]: better scores for a few items, given the log-softmax of their first ones."""
        return log_share

    def click_logits(self, items: np.ndarray) -> Tensor | None:
        """[requests, k]: the log-odds of a click on each item if it is shown, where the model has a view."""
        return None
