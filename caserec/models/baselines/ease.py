"""EASE (Steck, 2019): a ridge regression of each item's clicks on all the others', in closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caserec.config.baselines import EaseSettings
from caserec.histories import UNKNOWN, Histories, Requests, Vocabulary, ranges
from caserec.models.base import Model, ModelState
from caserec.trends import Snapshot

_MAX_USER_CLICKS = 200  # a user costs the square of this
_USERS_AT_ONCE = 200
_TIE_BREAK = 1e-5  # popularity orders the items of which a history says nothing


@dataclass(frozen=True)
class Ease(Model):
    kind = "ease"
    items: Vocabulary  # most clicked first
    weights: Tensor  # [clicked, scored], for the first of the items
    last_clicks: int

    @classmethod
    def fit(cls, histories: Histories, items: Vocabulary, settings: EaseSettings) -> Self:
        histories = histories.packed(histories.target)
        shown, clicks = np.unique(histories.item), histories.packed(histories.clicked)
        counts = np.bincount(clicks.item, minlength=len(items))
        known = Vocabulary(items.ids.take(shown[np.argsort(-counts[shown], kind="stable")]))
        size, codes = min(settings.max_items, int(np.count_nonzero(counts))), known.encode(items.ids)
        gram = torch.zeros(size, size)
        for first in range(0, len(clicks), _USERS_AT_ONCE):
            users = clicks.select(slice(first, first + _USERS_AT_ONCE)).last(_MAX_USER_CLICKS)
            user, item = _distinct_clicks(users, codes, size)
            other, own = ranges(np.searchsorted(user, user), np.searchsorted(user, user, side="right"))
            gram.view(-1).index_add_(
                0, torch.from_numpy(item[own] * size + item[other]), torch.ones(len(own))
            )
        gram.diagonal().add_(settings.regularisation)
        weights = torch.cholesky_inverse(torch.linalg.cholesky(gram, out=gram))
        weights /= -weights.diagonal()
        # Rounded as it will be stored, so that the evaluated model is the served one.
        return cls(known, weights.fill_diagonal_(0).half().contiguous().float(), settings.last_clicks)

    def score(self, requests: Requests, snapshot: Snapshot) -> Tensor:
        codes, size = self.items.encode(snapshot.items.ids), len(self.weights)
        clicks = requests.histories.packed(requests.histories.clicked).last(self.last_clicks)
        request, item = map(torch.from_numpy, _distinct_clicks(clicks, codes, size))
        starts = torch.searchsorted(request, torch.arange(len(requests)))
        scores = functional.embedding_bag(item, self.weights, starts, mode="sum")
        scores = functional.pad(scores, (0, len(self.items) + 1 - size))
        scores -= torch.linspace(0, _TIE_BREAK, scores.shape[1])
        scores[:, UNKNOWN] = -torch.inf
        return scores[:, codes]

    def state(self) -> ModelState:
        return ModelState(
            {"last_clicks": self.last_clicks}, {"weights": self.weights.half()}, {"items": self.items}
        )

    @classmethod
    def restore(cls, state: ModelState) -> Self:
        return cls(state.vocabularies["items"], state.tensors["weights"].float(), state.values["last_clicks"])


def _distinct_clicks(clicks: Histories, codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each (history, item) once and in order, among the first `size` items."""
    rows, owner = clicks.rows()
    item = np.append(codes, UNKNOWN)[clicks.item[rows]]
    return np.divmod(np.unique((owner * size + item)[(item != UNKNOWN) & (item < size)]), size)
