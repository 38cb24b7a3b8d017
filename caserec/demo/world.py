"""Plays the logging policy against the audience, and answers for what would have happened otherwise."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caserec.demo.audience import Audience
from caserec.demo.catalogue import Catalogue
from caserec.demo.features import describe, labels
from caserec.demo.journal import Journal
from caserec.demo.kinds import sized_kind
from caserec.demo.policy import LoggingPolicy
from caserec.demo.schedule import Schedule
from caserec.errors import require

# Inside the world, time counts from here.
START = int(np.datetime64("2025-03-03", "us").astype(np.int64))
PAIRS_PER_BLOCK = 100_000

Visit = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class World:
    """The same arguments give the same world. A size of None is the kind's default."""

    def __init__(
        self,
        kind: str = "feed",
        users: int | None = None,
        items: int | None = None,
        impressions: int | None = None,
        seed: int = 0,
    ) -> None:
        require(seed >= 0, f"A demo world's seed must be 0 or more, not {seed}.")
        self._kind = sized_kind(kind, users, items, impressions)
        self._seed = seed
        self._catalogue = Catalogue(self._kind, self._rng("catalogue"))
        self._audience = Audience(self._kind, self._catalogue, self._rng("audience"))
        self._schedule = Schedule(self._kind, self._rng("schedule"))
        self._user_ids = labels("u", np.arange(self._kind.users))
        self._item_ids = labels("i", np.arange(self._kind.items))

    def logs(self) -> pa.Table:
        """A row per impression, in time order.

        `propensity` is the exact chance that a random slate holds the item, and null in other slates.
        """
        schedule, journal = self._schedule, self._journal
        slates = np.arange(len(schedule.time))
        slate, rows = np.repeat(slates, schedule.size), journal.rows(slates)
        propensity = schedule.size / self._catalogue.live_count(schedule.time)
        return pa.table(
            {
                "user_id": self._user_ids.take(schedule.user[slate]),
                "item_id": self._item_ids.take(journal.item[rows]),
                "clicked": journal.clicked[rows].astype(np.int64),
                "timestamp": pa.array(START + schedule.time[slate], pa.timestamp("us", "UTC")),
                "slate_id": labels("s", slates).take(slate),
                "is_random": schedule.is_random[slate],
                "propensity": pa.array(propensity, mask=~schedule.is_random).take(slate),
            }
        )

    def item_features(self) -> pa.Table:
        return pa.table({"item_id": self._item_ids, **describe(self._catalogue, self._rng("features"))})

    def click_probability(
        self, user_ids: Sequence[str], times: np.ndarray, item_ids: np.ndarray
    ) -> np.ndarray:
        """[cases, k]: the chance that each user, as they were just before `times`, clicks each item if shown.

        `times` are microseconds in UTC. None, or an item that has not yet arrived, gives 0.
        """
        require(
            item_ids.ndim == 2 and len(user_ids) == len(times) == len(item_ids),
            f"Expected a time and a row of items for each of {len(user_ids)} users, "
            f"but got {len(times)} times and items of shape {item_ids.shape}.",
        )
        users = _numbers(user_ids, self._user_ids, "user")
        require((users >= 0).all(), "Every case needs a user, but one is None.")
        items = _numbers(item_ids.ravel(), self._item_ids, "item").reshape(item_ids.shape)
        times = np.asarray(times, np.int64) - START
        probability = np.zeros(items.shape)
        step = PAIRS_PER_BLOCK // max(item_ids.shape[1], 1) + 1
        for first in range(0, len(users), step):
            block = slice(first, first + step)
            memory = self._journal.memory(users[block], times[block])
            probability[block] = self._audience.click_probability(
                users[block], times[block], items[block], memory
            )
        return probability * ((items >= 0) & (self._catalogue.arrival[items] <= times[:, None]))

    def visit(self, user_ids: Sequence[str], time: int, pace: int) -> Visit:
        """Returns a function that shows each user, as they were just before `time`, one item after another.

        It gives the true chances of a click and the clicks, which the users remember. Every visit has the
        same luck, and none changes the log. `pace` is the microseconds between impressions.
        """
        users, rng = _numbers(user_ids, self._user_ids, "user"), self._rng("visit")
        times = np.full(len(users), time - START)
        memory = self._journal.memory(users, times)

        def show(item_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            nonlocal memory, times
            items = _numbers(item_ids, self._item_ids, "item")
            chance = self._audience.click_probability(users, times, items[:, None], memory)[:, 0]
            chance *= (items >= 0) & (self._catalogue.arrival[items] <= times)
            clicked = rng.random(len(users)) < chance
            memory, times = memory.after(items, clicked, pace), times + pace
            return chance, clicked

        return show

    @cached_property
    def _journal(self) -> Journal:
        schedule, rng = self._schedule, self._rng("clicks")
        policy = LoggingPolicy(self._kind, self._catalogue, self._audience, self._rng("policy"))
        journal = Journal(schedule)
        for tick, batches in schedule.ticks():
            policy.refresh(tick)
            for slates in batches:
                users, times, sizes = schedule.user[slates], schedule.time[slates], schedule.size[slates]
                memory = journal.memory(users, times)
                items = policy.slates(users, schedule.is_random[slates], memory)
                clicked = rng.random(items.shape) < self._audience.click_probability(
                    users, times, items, memory
                )
                shown = np.arange(items.shape[1]) < sizes[:, None]
                journal.record(slates, items[shown], clicked[shown])
                policy.observe(np.repeat(users, sizes), items[shown], clicked[shown])
        return journal

    def _rng(self, purpose: str) -> np.random.Generator:
        """A stream per purpose, so that the order in which methods are called changes nothing."""
        return np.random.default_rng([self._seed, *purpose.encode()])


def _numbers(ids: Sequence[str] | np.ndarray, known: pa.Array, noun: str) -> np.ndarray:
    """Each ID's place in `known`; -1 for None."""
    given = pa.array(ids, pa.string())
    places = pc.index_in(given, known)
    unknown = given.filter(places.is_null()).drop_null()
    require(
        len(unknown) == 0,
        f"This demo world has no {noun} {unknown[:1].to_pylist()}. Was the log made with other arguments?",
    )
    return places.fill_null(-1).to_numpy().astype(np.int64)
