"""Baselines that count clicks and ignore the user."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from caserec.histories import Requests, Vocabulary
from caserec.models.base import Model, ModelState
from caserec.trends import HALF_LIFE_HOURS, Snapshot


class Popularity(Model):
    """Clicks in the training rows."""

    kind = "popularity"

    def __init__(self, items: Vocabulary, clicks: Tensor) -> None:
        self.items = items
        self.clicks = clicks

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        clicks = torch.from_numpy(snapshot.clicks[-1, snapshot.known]).float()
        return cls(Vocabulary(snapshot.items.ids.filter(snapshot.known)), clicks)

    def score(self, requests: Requests, snapshot: Snapshot) -> Tensor:
        clicks = torch.cat([self.clicks, torch.tensor([-torch.inf])])
        return clicks[self.items.encode(snapshot.items.ids)].repeat(len(requests), 1)

    def state(self) -> ModelState:
        return ModelState(tensors={"clicks": self.clicks}, vocabularies={"items": self.items})

    @classmethod
    def restore(cls, state: ModelState) -> Self:
        return cls(state.vocabularies["items"], state.tensors["clicks"])


@dataclass(frozen=True)
class Trending(Model):
    """Decayed clicks in the latest snapshot, on a log scale so that faded counts stay distinct."""

    kind = "trending"
    half_life_hours: float

    def score(self, requests: Requests, snapshot: Snapshot) -> Tensor:
        clicks = snapshot.clicks[HALF_LIFE_HOURS.index(self.half_life_hours)]
        return torch.from_numpy(np.log(clicks + 1e-300)).float().repeat(len(requests), 1)

    def state(self) -> ModelState:
        return ModelState(values={"half_life_hours": str(self.half_life_hours)})  # JSON has no infinity

    @classmethod
    def restore(cls, state: ModelState) -> Self:
        return cls(float(state.values["half_life_hours"]))
