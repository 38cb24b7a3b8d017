"""Datasets built straight from arrays, whose right answers are known by construction."""

import numpy as np

from caserec.dataset import Dataset
from caserec.histories import Histories, Vocabulary
from caserec.units import HOUR

START = 1_700_000_000_000_000
SPAN = 60 * HOUR


def dataset_of(item, clicked, items, slate=1, timed=True, seed=0):
    """[users, impressions] arrays. With time it is split 80/10/10 by time, and otherwise by user."""
    users, length = item.shape
    time = np.sort(np.random.default_rng(seed).integers(START, START + SPAN, (users, length // slate)))
    time = time.repeat(slate, axis=1).ravel()
    if timed:
        cuts = np.quantile(time, [0.8, 0.9], method="lower")
        split = np.searchsorted(cuts, time, side="right")
        described = {"by": "time", "validation_from": int(cuts[0]), "test_from": int(cuts[1])}
    else:
        split, described = np.maximum(np.arange(users) % 10 - 7, 0).repeat(length), {"by": "user"}
    histories = Histories.from_lengths(
        np.full(users, length),
        item=item.ravel().astype(np.int32),
        clicked=clicked.ravel(),
        feedback=clicked.ravel().astype(np.uint8),
        opens_slate=np.tile(np.arange(length) % slate == 0, users),
        **({"time": time} if timed else {}),
    )
    return Dataset(
        histories,
        Vocabulary([f"u{user}" for user in range(users)]),
        Vocabulary([f"{code:03}" for code in range(items)]),
        split.astype(np.uint8),
        np.zeros(users * length, bool),
        {"split": described, "fingerprint": "synthetic", "last_time": int(time.max()) if timed else None},
    )


def noise(users=300, length=36, items=50, slate=3, timed=True):
    """Items and clicks drawn independently of everything. A slate repeats one item, to bait a leak."""
    rng = np.random.default_rng(1)
    item = rng.integers(items, size=(users, length // slate)).repeat(slate, axis=1)
    return dataset_of(item, rng.random((users, length)) < 0.4, items, slate, timed)


def planted(users=300, length=24, items=40, timed=True):
    """The next item shown is the one after the last, and only even items are ever clicked."""
    item = (np.random.default_rng(2).integers(items, size=(users, 1)) + np.arange(length)) % items
    return dataset_of(item, item % 2 == 0, items, timed=timed)


def evens(users=300, length=24, items=60):
    """Distinct items in random order, of which the even ones are clicked."""
    item = np.random.default_rng(3).random((users, items)).argsort()[:, :length]
    return dataset_of(item, item % 2 == 0, items, timed=False)


def histories_of(*users, **columns):
    """Each user is a list of slates, and each slate a list of (item, clicked)."""
    rows = [(*row, index == 0) for user in users for slate in user for index, row in enumerate(slate)]
    item, clicked, opens = np.array(rows, int).reshape(-1, 3).T
    return Histories.from_lengths(
        np.array([sum(map(len, user)) for user in users]),
        item=item.astype(np.int32),
        clicked=clicked.astype(bool),
        feedback=clicked.astype(np.uint8),
        opens_slate=opens.astype(bool),
        **{name: np.array(values) for name, values in columns.items()},
    )
