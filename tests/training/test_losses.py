import numpy as np
import pytest

from caserec.histories import Vocabulary
from caserec.models.prior import CLICK, TrendPrior
from caserec.training import priors
from caserec.training.negatives import ItemSampler
from caserec.trends import Snapshot, Timeline
from caserec.units import HOUR
from tests.synthetic import histories_of


def test_samples_are_distinct_and_come_as_often_as_they_claim():
    weights = np.array([0, 500, *np.arange(1, 40)], float)
    sampler = ItemSampler(weights, 10, np.random.default_rng(0))
    samples = [sampler.sample() for _ in range(4000)]
    assert all(len(set(items)) == 10 for items, _ in samples)
    estimate = (
        sum(np.bincount(items, np.exp(-log_chance), len(weights)) for items, log_chance in samples) / 4000
    )
    assert estimate[:2].tolist() == [0, 1]
    assert estimate[8:] == pytest.approx(1, abs=0.15)


def test_a_small_catalogue_is_sampled_whole():
    items, log_chance = ItemSampler(np.array([3.0, 0, 1, 90]), 10, np.random.default_rng(0)).sample()
    assert sorted(items) == [0, 2, 3]
    assert log_chance == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("kept", [3, 1024])
def test_a_thinned_prior_table_knows_the_items_that_every_snapshot_would(kept, monkeypatch):
    monkeypatch.setattr(priors, "_MAX_SNAPSHOTS", kept)
    time = np.arange(40) * HOUR // 2
    item = np.arange(40) // 4  # a new one every two hours
    histories = histories_of([[(code, 1)] for code in item], time=time)
    timeline = Timeline(histories, np.ones(40, bool), Snapshot.empty(Vocabulary(list("abcdefghij"))))
    table = priors.PriorTable.replay(TrendPrior(), timeline, priors.snapshot_times(time, HOUR))
    present = (table.values[CLICK][item, table.index(time)] > priors.ABSENT).numpy()
    knowable = np.arange(40) % 4 >= 2
    assert present[knowable].all()
    assert kept == 3 or not present[~knowable].any()
