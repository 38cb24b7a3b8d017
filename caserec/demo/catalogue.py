"""The items: what each is about, how good it is, and when it is live."""

import numpy as np

from caserec.demo.arrays import blurred, directions, draw
from caserec.demo.kinds import Kind
from caserec.units import DAY

ITEMS_PER_NICHE = 40
DRIFT_PERIOD = 8 * DAY


class Catalogue:
    """Topics divide into niches, and niches into items. An item's number says nothing about it."""

    def __init__(self, kind: Kind, rng: np.random.Generator) -> None:
        self.kind = kind
        self.niches = max(kind.topics, kind.items // ITEMS_PER_NICHE)
        self.niche_topic = np.sort(draw(rng, 1 / np.arange(2, kind.topics + 2), self.niches))
        niche_vector = blurred(rng, directions(rng, kind.topics)[self.niche_topic], 0.8)
        self.niche = draw(rng, rng.lognormal(0, 0.6, self.niches), kind.items)
        self.topic = self.niche_topic[self.niche]
        self.vector = blurred(rng, niche_vector[self.niche], 0.7)
        self.quality = rng.gumbel(0, 0.45, kind.items) + rng.normal(0, 0.2, kind.topics)[self.topic]
        self.arrival, self.withdrawal = _lifespans(kind, rng)
        self._item_wave = _waves(rng, kind.items)
        self._topic_wave = _waves(rng, kind.topics)

    def live(self, time: int) -> np.ndarray:
        return np.flatnonzero((self.arrival <= time) & (time < self.withdrawal))

    def live_count(self, times: np.ndarray) -> np.ndarray:
        arrived = np.searchsorted(np.sort(self.arrival), times, "right")
        return arrived - np.searchsorted(np.sort(self.withdrawal), times, "right")

    def log_age(self, items: np.ndarray, times: np.ndarray | int) -> np.ndarray:
        return np.log1p(np.maximum(times - self.arrival[items], 0) / self.kind.ageing)

    def appeal(self, items: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The part of a click's log-odds that is the same for every user."""
        fashion = _height(self._item_wave[items], times) + _height(self._topic_wave[self.topic[items]], times)
        staleness = self.kind.staleness * self.log_age(items, times)
        return self.quality[items] + self.kind.drift * fashion - staleness


def _lifespans(kind: Kind, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Items come and go on ticks, so that the live set is exact between two of them."""
    always_live = 2 * kind.slate_sizes[1]
    arrival = np.sort(rng.integers(-kind.back_catalogue, kind.duration, kind.items))
    arrival[:always_live] = np.minimum(arrival[:always_live], 0)
    withdrawal = np.full(kind.items, np.iinfo(np.int64).max)
    if kind.lifetime is not None:
        due = arrival + (kind.lifetime * rng.lognormal(0, 0.4, kind.items)).astype(np.int64)
        # An item stays until enough others have arrived, or a small catalogue could not fill a slate.
        withdrawal[:-always_live] = np.maximum(due[:-always_live], arrival[always_live:])
    order = rng.permutation(kind.items)
    return arrival[order] // kind.tick * kind.tick, withdrawal[order] // kind.tick * kind.tick


def _waves(rng: np.random.Generator, count: int) -> np.ndarray:
    frequency = 2 * np.pi / (DRIFT_PERIOD * rng.lognormal(0, 0.7, count))
    return np.stack([frequency, rng.uniform(0, 2 * np.pi, count)], axis=-1)


def _height(waves: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.sin(waves[..., 0] * times + waves[..., 1])
