"""Histories in, top-k out. Evaluation, the registered model and the server all come through here."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch

from caserec.histories import UNKNOWN, Histories, Requests, Vocabulary, ranges
from caserec.models.base import Model, Reading
from caserec.serving.click_probability import Calibration
from caserec.serving.top_k import LOWEST_SCORE, top_k
from caserec.threads import in_threads
from caserec.trends import Snapshot

SeenFilter = Literal["shown", "clicked", "nothing"]
Pairs = tuple[np.ndarray, np.ndarray]  # requests, in order, and an item for each

MAX_HISTORY = 2000  # impressions that models and the seen-item filter look back over
SHORTLIST = 100  # items that a reranker looks at
_BATCH_SCORES = 2**22
_BATCH_REQUESTS = 256
_BELOW = 0.001
_BITS = math.log2(math.e)  # in a nat: exp2 is quicker than exp


@dataclass(frozen=True)
class Lists:
    """[requests, k], best first. A list that runs out of items ends in `UNKNOWN` and minus infinity."""

    items: np.ndarray
    scores: np.ndarray
    chances: np.ndarray  # of a click if shown; NaN unless they were asked for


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
        with_chances: bool = False,
    ) -> Lists:
        """A request that names candidates gets only those, whether or not it has seen them."""
        shape = (len(requests), min(k, len(snapshot.items)))
        lists = Lists(np.empty(shape, np.int64), np.empty(shape, np.float32), np.full(shape, np.nan))

        def fill(batch: np.ndarray) -> None:
            named, excluded = _within(candidates, batch), _within(exclusions, batch)
            reading, items, scores = self.shortlist(requests.select(batch), snapshot, k, named, excluded)
            if reading.reranks:
                items, scores = _reranked(reading, items, scores)
            lists.items[batch], lists.scores[batch] = items[:, :k], scores[:, :k]
            if with_chances:
                evidence = Calibration.evidence(reading, items[:, :k])
                lists.chances[batch] = self.calibration.probability(evidence)

        every = batches(requests, len(snapshot.items))
        for some in (every[:1], every[1:]):  # the first fills the model's caches
            in_threads(fill, some)
        return lists

    def shortlist(
        self,
        requests: Requests,
        snapshot: Snapshot,
        k: int,
        candidates: Pairs | None = None,
        exclusions: Pairs | None = None,
        as_shares: bool = False,
    ) -> tuple[Reading, np.ndarray, np.ndarray]:
        """For one batch, the best items allowed by the model's first scores. A reranker gets log shares."""
        seen = visible(requests, snapshot.items)
        reading = self.model.read(seen, snapshot)
        scores = reading.scores().numpy()
        # A candidate that the model cannot score still belongs in the list, at its end.
        candidate_scores = np.maximum(scores[_known(*candidates)], LOWEST_SCORE) if candidates else None
        scores[:, snapshot.unknown_items] = -np.inf
        total = _log_total(scores) if reading.reranks or as_shares else 0
        hide_seen(scores, seen.histories, self.hide_seen)
        if candidates:
            scores[np.unique(candidates[0])] = -np.inf
            scores[_known(*candidates)] = candidate_scores
        if exclusions:
            scores[_known(*exclusions)] = -np.inf
        items, best = top_k(scores, max(k, SHORTLIST * reading.reranks))
        return reading, items, best - total

    def click_evidence(self, requests: Requests, items: np.ndarray, snapshot: Snapshot) -> np.ndarray:
        evidence = np.empty((*items.shape, len(self.calibration.weights)))
        for batch in batches(requests, items.shape[1]):
            reading = self.model.read(visible(requests.select(batch), snapshot.items), snapshot)
            evidence[batch] = Calibration.evidence(reading, items[batch])
        return evidence

    def click_probability(self, requests: Requests, items: np.ndarray, snapshot: Snapshot) -> np.ndarray:
        """[requests, k]: the chance of a click on each item if it is shown."""
        return self.calibration.probability(self.click_evidence(requests, items, snapshot))


def _reranked(reading: Reading, items: np.ndarray, log_share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shortlist in its new order. Anything after it keeps its order, and stays below."""
    short, listed = items[:, :SHORTLIST], items[:, :SHORTLIST] != UNKNOWN
    given = torch.from_numpy(np.where(listed, log_share[:, :SHORTLIST], 0))
    scores = np.where(listed, reading.rerank(short, given).cpu().numpy(), -np.inf)
    order = np.lexsort((short, -scores))
    short, scores = np.take_along_axis(short, order, 1), np.take_along_axis(scores, order, 1)
    shift = np.where(listed[:, -1:], scores[:, -1:], 0) - given[:, -1:].numpy() - _BELOW
    return np.hstack([short, items[:, SHORTLIST:]]), np.hstack([scores, log_share[:, SHORTLIST:] + shift])


def hide_seen(scores: np.ndarray | torch.Tensor, histories: Histories, which: SeenFilter) -> None:
    if which != "nothing":
        rows, owner = histories.rows()
        hidden = (histories.item[rows] != UNKNOWN) & (histories.clicked[rows] | (which == "shown"))
        scores[owner[hidden], histories.item[rows[hidden]]] = -torch.inf


def batches(requests: Requests, items: int) -> list[np.ndarray]:
    """Groups of requests of like length, few enough that their scores fit in bounded memory."""
    size = int(np.clip(_BATCH_SCORES // max(items, 1), 16, _BATCH_REQUESTS))
    if 0 < len(requests) <= size:
        return [np.arange(len(requests))]
    # Requests that start at one row stay together, since a network reads them in one pass.
    starts, family = np.unique(requests.histories.start, return_inverse=True)
    longest = np.zeros(len(starts), np.int64)
    np.maximum.at(longest, family, requests.histories.lengths)
    order = np.lexsort((family, longest[family]))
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


def _log_total(scores: np.ndarray) -> np.ndarray:
    """[requests, 1]: the log of the sum of the exponentials, and finite even where there are none."""
    best = np.nan_to_num(scores.max(1, keepdims=True), neginf=0)
    odds = torch.add(torch.from_numpy(-best * _BITS), torch.from_numpy(scores), alpha=_BITS).exp2_()
    return best + np.log(np.maximum(odds.sum(1, keepdim=True).numpy(), 0.5))


def _within(pairs: Pairs | None, batch: np.ndarray) -> Pairs | None:
    """The pairs of a batch's requests, numbered within the batch."""
    if pairs is None:
        return None
    index, owner = ranges(np.searchsorted(pairs[0], batch), np.searchsorted(pairs[0], batch, side="right"))
    return owner, pairs[1][index]


def _known(request: np.ndarray, item: np.ndarray) -> Pairs:
    return request[item != UNKNOWN], item[item != UNKNOWN]
