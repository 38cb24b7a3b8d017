"""Episodes with the demo world's real users, which no simulator's error can flatter."""

from dataclasses import replace

import numpy as np

from caserec.dataset import TEST, VALIDATION
from caserec.demo import World
from caserec.histories import Requests
from caserec.imrl.sessions import PACE, Sessions
from caserec.pipeline.experiment import Experiment
from caserec.serving.recommender import Recommender

_USERS = 300
_BEGINS = {VALIDATION: "validation_from", TEST: "test_from"}


def true_returns(recommender: Recommender, experiment: Experiment, world: World, split: int) -> np.ndarray:
    """The expected clicks of each of some users, from the moment at which a held-out period begins."""
    dataset, horizon = experiment.dataset, experiment.settings.imrl.horizon
    histories, begins = dataset.histories, dataset.profile["split"][_BEGINS[split]]
    users = np.random.default_rng(split).permutation(len(histories))[:_USERS]
    earlier = np.add.reduceat(histories.time < begins, histories.start, dtype=np.int64)
    starts = Requests(replace(histories, end=histories.start + earlier), np.full(len(histories), begins))
    ((_, snapshot),) = experiment.replay.periods(np.array([begins]), 1)
    sessions = Sessions(starts.select(users), dataset.items, horizon)
    show = world.visit(dataset.users.decode(users).tolist(), begins, PACE)
    returns = np.zeros(len(users))
    for _ in range(horizon):
        item = recommender.recommend(sessions.requests, snapshot, 1).items[:, 0]
        chance, clicked = show(dataset.items.decode(item))
        sessions.record(item, clicked, clicked)
        returns += chance
    return returns
