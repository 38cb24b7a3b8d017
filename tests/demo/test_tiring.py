import numpy as np
import pytest

from caserec.demo import World
from caserec.demo.world import START
from caserec.units import DAY, MINUTE

SIZES = {"users": 50, "items": 400, "impressions": 1000}
END = START + 15 * DAY


def log_odds(world, items):
    """[impressions, users] of a visit in which every user is shown these items."""
    users = world.logs()["user_id"].unique().to_pylist()
    show = world.visit(users, END, MINUTE)
    chances = np.array([show(np.array([item] * len(users)))[0] for item in items])
    return np.log(chances / (1 - chances))


@pytest.mark.parametrize(("topics", "low", "high"), [(1, 3, 5.5), (5, -0.5, 0.5)])
def test_only_a_run_of_one_topic_tires(topics, low, high):
    tiring, feed = World("tiring", **SIZES), World("feed", **SIZES)
    ids, topic = np.array(tiring.item_features()["item_id"]), tiring._catalogue.topic
    common = np.argsort(-np.bincount(topic))[:topics]
    items = [ids[topic == common[step % topics]][step] for step in range(11)]
    assert low < (log_odds(feed, items) - log_odds(tiring, items))[-1].mean() < high


def test_a_visit_starts_from_the_truth_and_remembers_what_it_showed():
    world = World("tiring", **SIZES)
    users, item = world.logs()["user_id"].unique().to_pylist(), world.logs()["item_id"][0].as_py()
    truth = world.click_probability(users, np.full(len(users), END), np.full((len(users), 1), item))[:, 0]
    first, second = log_odds(world, [item, item])
    np.testing.assert_allclose(first, np.log(truth / (1 - truth)), rtol=1e-5)
    assert np.median(second - first) < -0.5
