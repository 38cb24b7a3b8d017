"""The recommender that wrote the log: it retrieves by popularity and recency, then ranks with noise."""

import numpy as np

from caserec.demo.arrays import blurred
from caserec.demo.audience import TASTES, Audience, best_match
from caserec.demo.catalogue import Catalogue
from caserec.demo.journal import Memory
from caserec.demo.kinds import Kind

CANDIDATES_PER_SLOT = 4
MISTAKEN_TASTES = 0.35
PRIOR_IMPRESSIONS = 20
POOL_ENTRIES_PER_ITEM = 8
SEEN_FILTER_BITS = 4096
FILLER_PENALTY = 100.0


class LoggingPolicy:
    def __init__(
        self, kind: Kind, catalogue: Catalogue, audience: Audience, rng: np.random.Generator
    ) -> None:
        self._kind, self._catalogue, self._audience, self._rng = kind, catalogue, audience, rng
        mistaken = rng.random((kind.users, TASTES)) < MISTAKEN_TASTES
        self._favourites = np.where(
            mistaken, rng.integers(0, kind.items, mistaken.shape), audience.favourites
        )
        self._tastes = blurred(rng, catalogue.vector[self._favourites], 0.8)
        self._log_promotion = 0.5 * catalogue.quality + rng.normal(0, kind.promotion_spread, kind.items)
        self._impressions = np.zeros(kind.items)
        self._clicks = np.zeros(kind.items)
        self._log_weight = np.zeros(kind.items)
        self._refreshed_at = 0
        # A one-hash Bloom filter per user: its size does not grow with the catalogue.
        self._seen = np.zeros((kind.users, min(kind.items, SEEN_FILTER_BITS) // 8 + 1), np.uint8)

    def refresh(self, time: int) -> None:
        """Rebuild the retrieval pool. Clicks earn exposure and exposure earns clicks: the feedback loop."""
        catalogue = self._catalogue
        decay = 0.5 ** ((time - self._refreshed_at) / self._kind.count_half_life)
        self._impressions *= decay
        self._clicks *= decay
        self._refreshed_at = time
        self.live = self._rng.permutation(catalogue.live(time))

        clicks, impressions = self._clicks[self.live], self._impressions[self.live]
        mean_rate = (clicks.sum() + 1) / (impressions.sum() + 2)
        lift = (clicks / mean_rate + PRIOR_IMPRESSIONS) / (impressions + PRIOR_IMPRESSIONS)
        log_age = catalogue.log_age(self.live, time)
        weight = np.exp(self._log_promotion[self.live] - self._kind.recency_bias * log_age)
        weight *= lift * (1 + clicks / (clicks.mean() + 1)) ** 0.3
        self._log_weight[self.live] = np.log(weight / weight.max())

        # An item fills the pool in proportion to its weight; each niche and topic is one stretch of it.
        entries = POOL_ENTRIES_PER_ITEM * weight / weight.mean() + self._rng.random(len(weight))
        order = np.argsort(catalogue.niche[self.live], kind="stable")
        self._pool = np.repeat(self.live[order], entries[order].astype(np.int64))
        self._niche_bounds = np.searchsorted(catalogue.niche[self._pool], np.arange(catalogue.niches + 1))
        topic_bounds = np.searchsorted(catalogue.niche_topic, np.arange(self._kind.topics + 1))
        self._topic_bounds = self._niche_bounds[topic_bounds]

    def slates(self, users: np.ndarray, is_random: np.ndarray, memory: Memory) -> np.ndarray:
        """[slates, largest slate size] distinct live items, best first."""
        size = self._kind.slate_sizes[1]
        # `live` is shuffled, so any stretch of it is a uniform sample with no repeats.
        offsets = self._rng.integers(0, len(self.live), (len(users), 1))
        uniform = self.live[(offsets + np.arange(size)) % len(self.live)]

        retrieved = np.sort(self._retrieve(users, memory))
        scores = self._score(users, retrieved, memory)
        scores[:, 1:][retrieved[:, 1:] == retrieved[:, :-1]] = -np.inf
        # The uniform sample doubles as filler, for when retrieval finds too few distinct items.
        is_retrieved = (uniform[:, :, None] == retrieved[:, None]).any(-1)
        filler_scores = np.where(is_retrieved, -np.inf, -FILLER_PENALTY)
        best = np.argsort(-np.hstack([scores, filler_scores]), kind="stable")[:, :size]
        ranked = np.take_along_axis(np.hstack([retrieved, uniform]), best, 1)
        return np.where(is_random[:, None], uniform, ranked)

    def observe(self, users: np.ndarray, items: np.ndarray, clicked: np.ndarray) -> None:
        np.add.at(self._impressions, items, 1.0)
        np.add.at(self._clicks, items[clicked], 1.0)
        byte, bit = _filter_place(items)
        np.bitwise_or.at(self._seen, (users, byte), bit)

    def _retrieve(self, users: np.ndarray, memory: Memory) -> np.ndarray:
        """Candidates come from the whole pool, or from the topic or niche of a favourite or recent click."""
        shape = (len(users), CANDIDATES_PER_SLOT * self._kind.slate_sizes[1])
        anchors = np.hstack([self._favourites[users], memory.clicks[:, -TASTES:]])
        anchor = np.take_along_axis(anchors, self._rng.integers(0, anchors.shape[1], shape), 1)
        topic, niche = self._catalogue.topic[anchor], self._catalogue.niche[anchor]
        source = self._rng.random(shape) / self._kind.personalisation
        by_niche = source < 0.25
        first = np.where(by_niche, self._niche_bounds[niche], self._topic_bounds[topic])
        end = np.where(by_niche, self._niche_bounds[niche + 1], self._topic_bounds[topic + 1])
        is_personal = (source < 0.5) & (anchor >= 0) & (first < end)
        return self._pool[
            self._rng.integers(first * is_personal, np.where(is_personal, end, len(self._pool)))
        ]

    def _score(self, users: np.ndarray, items: np.ndarray, memory: Memory) -> np.ndarray:
        vectors = self._catalogue.vector[items]
        match = 0.5 * best_match(vectors, self._tastes[users])
        match += np.einsum("ckf,cf->ck", vectors, self._audience.interest(memory))
        byte, bit = _filter_place(items)
        seen = self._seen[users[:, None], byte] & bit > 0
        noise = self._rng.gumbel(size=items.shape)
        popularity = self._kind.popularity_bias * self._log_weight[items]
        return popularity + self._kind.personalisation * match - self._kind.repeat_penalty * seen + noise


def _filter_place(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return items % SEEN_FILTER_BITS // 8, (1 << items % 8).astype(np.uint8)
