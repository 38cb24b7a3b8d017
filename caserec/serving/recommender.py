"""Histories in, top-k out. Evaluation, the registered model and the server all come through here."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from caserec.histories import UNKNOWN, Histories, Requests, Vocabulary, ranges
from caserec.models.base import Model
from caserec.serving.click_probability import Calibration
from caserec.trends import Snapshot

SeenFilter = Literal["shown", "clicked", "nothing"]
Pairs = tuple[np.ndarray, np.ndarray]  # requests, in order, and an item for each

MAX_HISTORY = 2000  # impressions that models and the seen-item filter look back over
_BATCH_SCORES = 2**22
_BATCH_REQUESTS = 256


@dataclass(frozen=True)
class Lists:
    """[requests, k], best first. A list that runs out of items ends in `UNKNOWN` and minus infinity."""

    items: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Recommender:
    model: Model
    hide_seen: SeenFilter
    calibration: Calibration = field(default_factory=Calibration)

    def recommend(
        self,
        requests: Requests,
        snapshot: Snapshot,
        k: int,
        candidates: Pairs | None = None,
        exclusions: Pairs | None = None,
    ) -> Lists:
        """A request that names candidates gets only those, whether or not it has seen them."""
        k = min(k, len(snapshot.items))
        lists = Lists(np.empty((len(requests), k), np.int64), np.empty((len(requests), k), np.float32))
        for batch in batches(requests, len(snapshot.items)):
            seen = visible(requests.select(batch), snapshot.items)
            scores = self.model.score(seen, snapshot)
            named, item = _within(candidates, batch)
            restricted, (named, item) = np.unique(named), _known(named, item)
            # A candidate that the model cannot score still belongs in the list, at its end.
            candidate_scores = scores[named, item].clamp(min=torch.finfo(scores.dtype).min)
            scores[:, snapshot.unknown_items] = -torch.inf
            hide_seen(scores, seen.histories, self.hide_seen)
            scores[restricted] = -torch.inf
            scores[named, item] = candidate_scores
            scores[_known(*_within(exclusions, batch))] = -torch.inf
            lists.items[batch], lists.scores[batch] = top_k(scores, k)
        return lists

    def click_evidence(self, requests: Requests, items: np.ndarray, snapshot: Snapshot) -> np.ndarray:
        evidence = np.empty((*items.shape, len(self.calibration.weights)))
        for batch in batches(requests, items.shape[1]):
            evidence[batch] = Calibration.evidence(
                self.model, visible(requests.select(batch), snapshot.items), items[batch], snapshot
            )
        return evidence

    def click_probability(self, requests: Requests, items: np.ndarray, snapshot: Snapshot) -> np.ndarray:
        """[requests, k]: the chance of a click on each item if it is shown."""
        return self.calibration.probability(self.click_evidence(requests, items, snapshot))


def hide_seen(scores: Tensor, histories: Histories, which: SeenFilter) -> None:
    if which != "nothing":
        rows, owner = histories.rows()
        hidden = (histories.item[rows] != UNKNOWN) & (histories.clicked[rows] | (which == "shown"))
        scores[owner[hidden], histories.item[rows[hidden]]] = -torch.inf


def batches(requests: Requests, items: int) -> list[np.ndarray]:
    """Groups of requests of like length, few enough that their scores fit in bounded memory."""
    size = int(np.clip(_BATCH_SCORES // max(items, 1), 16, _BATCH_REQUESTS))
    order = np.argsort(requests.histories.lengths, kind="stable")
    return [np.sort(order[first : first + size]) for first in range(0, len(order), size)]


def visible(requests: Requests, items: Vocabulary) -> Requests:
    """A copy of only what was known at each request, with each slate in an order of our own."""
    histories = requests.histories.last(MAX_HISTORY).packed()
    if histories.feedback_time is not None and requests.now is not None:
        happened = histories.feedback_time < np.repeat(requests.now, histories.lengths)
        histories = replace(
            histories, clicked=histories.clicked & happened, feedback=histories.feedback * happened
        )
    if not histories.opens_slate.all():
        histories = _shuffle_slates(histories, items)
    return Requests(replace(histories, feedback_time=None, target=None), requests.now)


def _shuffle_slates(histories: Histories, items: Vocabulary) -> Histories:
    # Callers list a slate's rows in any order, clicks first perhaps, and must get the same answer.
    hashes, slate = items.hashes[histories.item], np.cumsum(histories.opens_slate) - 1
    salt = np.bitwise_xor.reduceat(hashes, np.flatnonzero(histories.opens_slate))[slate]
    scrambled = ((hashes ^ salt) * 0x4F1BBCDD >> 20 & 0xFFFFFF) << 8 | histories.feedback
    order = np.argsort(slate << 32 | scrambled, kind="stable")
    return replace(
        histories,
        item=histories.item[order],
        clicked=histories.clicked[order],
        feedback=histories.feedback[order],
    )


def top_k(scores: Tensor, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Equal scores go in order of item code, so a shorter list is always the start of a longer one."""
    values, items = (part.cpu().numpy() for part in scores.topk(min(k + 1, scores.shape[1]), dim=1))
    if values.shape[1] > k:
        for row in np.flatnonzero((values[:, k] == values[:, k - 1]) & (values[:, k] > -np.inf)):
            tied = values[row] == values[row, k]
            items[row, tied] = (scores[row] == values[row, k]).nonzero()[: tied.sum(), 0].cpu().numpy()
    items = np.take_along_axis(items, np.lexsort((items, -values)), axis=1)
    return np.where(values > -np.inf, items, UNKNOWN)[:, :k], values[:, :k]


def _within(pairs: Pairs | None, batch: np.ndarray) -> Pairs:
    """The pairs of a batch's requests, numbered within the batch."""
    if pairs is None:
        return batch[:0], batch[:0]
    index, owner = ranges(np.searchsorted(pairs[0], batch), np.searchsorted(pairs[0], batch, side="right"))
    return owner, pairs[1][index]


def _known(request: np.ndarray, item: np.ndarray) -> Pairs:
    return request[item != UNKNOWN], item[item != UNKNOWN]
