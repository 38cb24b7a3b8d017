from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from caserec.config import Settings
from caserec.config.inputs import Inputs
from caserec.dataset import TEST
from caserec.demo import World
from caserec.evaluation.cases import Replay
from caserec.evaluation.off_policy import Exposures
from caserec.models.baselines.counting import Popularity, Trending
from caserec.pipeline.intake import build_dataset
from caserec.serving.click_probability import Calibration
from caserec.serving.recommender import Recommender
from caserec.units import HOUR
from tests import synthetic

SHOWN = np.array([0.5, 0.05, 0.25, 0.2])
CLICKED = np.array([0.1, 0.7, 0.3, 0.9])
ESTIMATORS = ("snips", "doubly_robust")


def biased_log():
    rng = np.random.default_rng(0)
    item = rng.choice(4, (2000, 40), p=SHOWN)
    dataset = synthetic.dataset_of(item, rng.random(item.shape) < CLICKED[item], 4, timed=False)
    return replace(dataset, propensity=SHOWN[item].ravel())


def first_two(dataset):
    return Recommender(Popularity(dataset.items, torch.tensor([4.0, 3, 2, 1])), "nothing")


def exposures_of(dataset, limit=10_000):
    return Exposures.of(Replay(dataset, HOUR), TEST, limit)


def test_propensities_undo_the_old_recommenders_preference():
    dataset = biased_log()
    rate = exposures_of(dataset).click_rate(first_two(dataset), k=2)
    for name in ESTIMATORS:  # the plain mean over those two items' impressions is 0.15
        assert 0.35 < rate[name]["low"] < CLICKED[:2].mean() < rate[name]["high"] < 0.45
    assert rate["effective_sample_size"] == pytest.approx(8000 * 4 / (1 / SHOWN[:2]).sum(), rel=0.1)


def test_doubly_robust_survives_wrong_propensities_or_a_wrong_reward_model():
    dataset = biased_log()
    policy = first_two(dataset)
    item_rates = replace(policy, calibration=Calibration((0, 1, 1, 0, 0)))
    unweighted = exposures_of(replace(dataset, propensity=np.full(len(dataset.split), 0.25)))
    rate = unweighted.click_rate(policy, 2, item_rates)
    assert rate["snips"]["high"] < 0.2
    assert rate["doubly_robust"]["value"] == pytest.approx(0.4, abs=0.02)

    always_clicks = replace(policy, calibration=Calibration((5, 0, 0, 0, 0)))
    rate = exposures_of(dataset).click_rate(policy, 2, always_clicks)
    assert rate["doubly_robust"]["value"] == pytest.approx(0.4, abs=0.03)


def test_random_slates_stay_whole_and_need_no_propensity():
    item = np.random.default_rng(0).random((100, 20)).argsort()
    dataset = synthetic.dataset_of(item, item == 0, 20, slate=5)
    dataset = replace(dataset, random=dataset.split == TEST)
    policy = Recommender(Popularity(dataset.items, torch.ones(20)), "nothing")
    weighted = exposures_of(dataset, limit=7).weigh(policy, k=20)
    assert weighted.weight == pytest.approx(np.ones(7))


def test_there_is_no_estimate_without_evidence():
    dataset = biased_log()
    assert exposures_of(replace(dataset, propensity=None)).click_rate(first_two(dataset)) is None
    only_others = np.where(dataset.histories.item >= 2, dataset.propensity, np.nan)
    assert exposures_of(replace(dataset, propensity=only_others)).click_rate(first_two(dataset), 2) is None


def test_the_estimates_recover_the_demo_worlds_true_click_rate(tmp_path):
    world = World(users=2000, items=50, impressions=100_000)
    pq.write_table(world.logs(), tmp_path / "log.parquet")
    dataset = build_dataset(Inputs(str(tmp_path / "log.parquet")), Settings(), tmp_path / "dataset")
    for logged in (dataset, replace(dataset, propensity=None)):
        exposures = exposures_of(logged)
        weighted, slates = exposures.weigh(Recommender(Trending(24.0), "nothing")), exposures.slates
        users, lists = dataset.users.decode(slates.users).tolist(), dataset.items.decode(weighted.lists)
        truth = world.click_probability(users, slates.requests.now, lists).mean()
        rate = exposures.estimate(weighted)
        for name in ESTIMATORS:
            assert truth / 3 < rate[name]["low"] < truth < rate[name]["high"] < truth * 2
