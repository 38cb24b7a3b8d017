"""The users, and the true probability that one of them clicks an item."""

import numpy as np

from caserec.demo.arrays import blurred
from caserec.demo.catalogue import Catalogue
from caserec.demo.journal import REMEMBERED_CLICKS, Memory
from caserec.demo.kinds import Kind
from caserec.units import HOUR

TASTES = 3
TASTE_STRENGTHS = np.array([3.0, 2.5, 2.0], np.float32)
INTEREST_STRENGTH = 1.5
INTEREST_HALF_LIFE = 2 * HOUR
LASTING_INTEREST = 0.3
CLICK_WEIGHTS = 0.4 * 0.65 ** np.arange(REMEMBERED_CLICKS)[::-1]
SKIPPED_BEFORE = -0.6
CLICKED_BEFORE = -1.5
TIRING_IMPRESSIONS = 10
PATIENCE = 3  # impressions of one topic, among those, that do not tire
SPILLOVER = 0.5  # share of the fatigue with one topic that every item suffers too


class Audience:
    def __init__(self, kind: Kind, catalogue: Catalogue, rng: np.random.Generator) -> None:
        self._catalogue, self._kind = catalogue, kind
        # Each taste lies near some item, so crowded topics also have the most fans.
        self.favourites = rng.integers(0, kind.items, (kind.users, TASTES))
        self.tastes = blurred(rng, catalogue.vector[self.favourites], 0.6)
        self._eagerness = rng.normal(kind.base_log_odds, 0.8, kind.users)

    def interest(self, memory: Memory) -> np.ndarray:
        """[cases, factors]: where the latest clicks point. Most of it fades within hours."""
        fading = LASTING_INTEREST + (1 - LASTING_INTEREST) * 0.5 ** (memory.click_ages / INTEREST_HALF_LIFE)
        weights = ((memory.clicks >= 0) * CLICK_WEIGHTS * fading).astype(np.float32)
        return np.einsum("cr,crf->cf", weights, self._catalogue.vector[memory.clicks])

    def click_probability(
        self, users: np.ndarray, times: np.ndarray, items: np.ndarray, memory: Memory
    ) -> np.ndarray:
        """[cases, k], for `items` of that shape."""
        vectors = self._catalogue.vector[items]
        repeats = items[:, :, None] == memory.shown[:, None]
        clicked_before = (repeats & memory.was_clicked[:, None]).any(-1)
        log_odds = (
            self._eagerness[users, None]
            + self._catalogue.appeal(items, times[:, None])
            + best_match(vectors, self.tastes[users])
            + INTEREST_STRENGTH * np.einsum("ckf,cf->ck", vectors, self.interest(memory))
            + np.where(clicked_before, CLICKED_BEFORE, SKIPPED_BEFORE * repeats.any(-1))
        )
        if self._kind.fatigue:
            log_odds -= self._kind.fatigue * self._surfeit(items, memory)
        return 1 / (1 + np.exp(-log_odds))

    def _surfeit(self, items: np.ndarray, memory: Memory) -> np.ndarray:
        """[cases, k]: how many recent impressions too many were of each item's topic, and of any."""
        recent, topic = memory.shown[:, -TIRING_IMPRESSIONS:, None], self._catalogue.topic
        counts = ((topic[recent] == np.arange(self._kind.topics)) & (recent >= 0)).sum(1)
        excess = np.maximum(counts - PATIENCE, 0)
        return np.take_along_axis(excess, topic[items], 1) + SPILLOVER * excess.sum(1, keepdims=True)


def best_match(vectors: np.ndarray, tastes: np.ndarray) -> np.ndarray:
    """[cases, k]: an item need only suit one of a user's tastes."""
    return (tastes @ vectors.transpose(0, 2, 1) * TASTE_STRENGTHS[:, None]).max(1)
