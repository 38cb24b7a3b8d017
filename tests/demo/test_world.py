import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from caserec.demo import World
from caserec.errors import CaserecError

KINDS = ["feed", "sparse", "news"]
TINY = {"users": 30, "items": 20, "impressions": 600}
# A tenth of the default log, with as many impressions per user.
SMALLER = {
    "feed": {},
    "sparse": {"users": 2_000, "items": 5_000, "impressions": 60_000},
    "news": {"users": 500, "impressions": 50_000},
}
DAY = 86_400_000_000


@cache
def played(kind):
    world = World(kind, **SMALLER[kind])
    logs = world.logs().to_pandas()
    return world, logs.assign(time=logs.timestamp.dt.as_unit("us").astype("int64"))


def truth(world, rows, delay=0):
    items = rows.item_id.to_numpy(object)[:, None]
    return world.click_probability(rows.user_id.tolist(), rows.time.to_numpy() + delay, items)[:, 0]


def log_odds(probability):
    return np.log(probability / (1 - probability))


def top_tenth_share(logs):
    counts = logs.item_id.value_counts()
    return counts.head(len(counts) // 10).sum() / len(logs)


def repeat_share(logs):
    return logs.duplicated(["user_id", "item_id"]).mean()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("users", "items", "impressions"), [(30, 20, 600), (1, 2, 1), (50, 3, 51)])
def test_log_has_the_asked_size_in_ordered_slates(kind, users, items, impressions):
    world = World(kind, users, items, impressions)
    logs, features = world.logs().to_pandas(), world.item_features().to_pandas()
    assert (len(logs), logs.user_id.nunique(), features.item_id.nunique()) == (impressions, users, items)
    assert logs.item_id.isin(features.item_id).all()
    assert logs.timestamp.is_monotonic_increasing
    assert str(logs.timestamp.dt.tz) == "UTC"
    assert (logs.groupby("slate_id")[["user_id", "timestamp", "is_random"]].nunique() == 1).all(axis=None)
    assert logs.slate_id.nunique() == logs.timestamp.nunique()
    assert not logs.duplicated(["slate_id", "item_id"]).any()


def test_another_process_gets_the_same_world_and_another_seed_does_not(tmp_path):
    script = (
        "import pyarrow.parquet as pq; from caserec.demo import World;"
        f"world = World(**{TINY}, seed=3);"
        "pq.write_table(world.item_features(), 'items'); pq.write_table(world.logs(), 'logs')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    world = World(**TINY, seed=3)
    assert pq.read_table(tmp_path / "logs").equals(world.logs())
    assert pq.read_table(tmp_path / "items").equals(world.item_features())
    assert not World(**TINY, seed=4).logs().equals(world.logs())


@pytest.mark.parametrize("kind", KINDS)
def test_clicks_follow_the_click_probability(kind):
    world, logs = played(kind)
    rows = logs.sample(40_000, random_state=0)
    p = truth(world, rows)
    deciles = pd.DataFrame({"error": rows.clicked - p, "variance": p * (1 - p)}).groupby(pd.qcut(p, 10)).sum()
    assert (deciles.error.abs() < 4 * np.sqrt(deciles.variance)).all()


def test_a_slate_changes_its_user_only_after_its_own_time():
    world, logs = played("feed")
    skips = logs[logs.groupby("slate_id").clicked.transform("sum") == 0].drop_duplicates("user_id")
    np.testing.assert_allclose(truth(world, skips, delay=-1), truth(world, skips), rtol=1e-5)
    first_skips = skips[~logs.duplicated(["user_id", "item_id"])[skips.index]]
    assert (truth(world, first_skips, delay=1) < truth(world, first_skips)).all()


def test_a_click_raises_interest_in_its_category():
    world, logs = played("feed")
    features = world.item_features().to_pandas()
    category = features.set_index("item_id").category
    first_clicks = logs[logs.clicked == 1].drop_duplicates("user_id").head(300)
    old_items = logs.item_id.head(500).unique()
    items = np.tile(np.array(old_items, object), (len(first_clicks), 1))
    before, after = (
        log_odds(
            world.click_probability(
                first_clicks.user_id.tolist(), first_clicks.time.to_numpy() + delay, items
            )
        )
        for delay in (0, 1)
    )
    same = category[first_clicks.item_id].to_numpy()[:, None] == category[old_items].to_numpy()
    assert (after - before)[same].mean() > (after - before)[~same].mean() + 0.1


@pytest.mark.parametrize("kind", ["feed", "sparse"])
def test_random_slice_is_uniform_over_live_items_with_exact_propensities(kind):
    world, logs = played(kind)
    random = logs[logs.is_random]
    assert 0.04 < len(random) / len(logs) < 0.06
    assert logs.propensity.notna().equals(logs.is_random)

    catalogue = world.item_features()["item_id"].to_numpy(zero_copy_only=False)
    first = random.head(1)
    live = catalogue[
        world.click_probability(first.user_id.tolist(), first.time.to_numpy(), catalogue[None])[0] > 0
    ]
    slate_size = (random.slate_id == first.slate_id.item()).sum()
    assert first.propensity.item() == pytest.approx(slate_size / len(live))
    # Uniform counts are Poisson: their variance equals their mean.
    counts = random.item_id.value_counts().reindex(live, fill_value=0)
    assert counts.var() / counts.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_logging_policy_prefers_popular_and_clickable_items(kind):
    _, logs = played(kind)
    chosen, random = logs[~logs.is_random], logs[logs.is_random]
    assert top_tenth_share(chosen) > 0.4 > top_tenth_share(random)
    assert chosen.clicked.mean() > 1.3 * random.clicked.mean()


def test_feed_has_small_slates_many_clicks_few_repeats_and_skewed_activity():
    _, logs = played("feed")
    assert logs.slate_id.value_counts().max() <= 6
    assert 0.2 < logs.clicked.mean() < 0.3
    assert repeat_share(logs) < 0.05
    activity = logs.user_id.value_counts()
    assert activity.quantile(0.99) > 5 * activity.median()


def test_sparse_items_mostly_have_under_five_clicks():
    _, logs = played("sparse")
    assert (logs.groupby("item_id").clicked.sum() < 5).mean() > 0.85


def test_news_repeats_itself_and_its_items_pass_within_days():
    _, logs = played("news")
    assert logs.slate_id.value_counts().between(10, 20).mean() > 0.999
    assert logs.clicked.mean() < 0.1
    assert 0.2 < repeat_share(logs) < 0.4
    assert 0.3 * DAY < logs.groupby("item_id").time.agg(np.ptp).median() < 1.5 * DAY
    early, late = logs.head(len(logs) * 8 // 10), logs.tail(len(logs) // 10)
    assert late[late.clicked == 1].item_id.isin(early.item_id).mean() < 0.1


def test_missing_and_future_items_have_no_chance():
    world, logs = played("news")
    items = np.array([[logs.item_id.iloc[0], None, logs.item_id.iloc[-1]]], object)
    probability = world.click_probability(["u0"], logs.time.to_numpy()[:1], items)
    assert (probability > 0).tolist() == [[True, False, False]]


def test_item_features_do_not_depend_on_the_log():
    assert World(**TINY).item_features().equals(World(users=5, items=20, impressions=50).item_features())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "shop"}, "Choose from: feed, sparse, news"),
        ({"users": 0}, "at least 1 user"),
        ({"items": 1}, "at least 2 items"),
        ({"users": 10, "impressions": 9}, "cannot reach 10 users"),
        ({"impressions": 10**12}, "at most"),
        ({"seed": -1}, "seed"),
    ],
)
def test_impossible_worlds_are_refused(arguments, message):
    with pytest.raises(CaserecError, match=message):
        World(**arguments)


@pytest.mark.parametrize(
    ("users", "items", "message"),
    [(["u30"], [["i0"]], "no user"), (["u0"], [["i20"]], "no item"), (["u0"], ["i0"], "a row of items")],
)
def test_cases_from_elsewhere_are_refused(users, items, message):
    with pytest.raises(CaserecError, match=message):
        World(**TINY).click_probability(users, np.array([0]), np.array(items, object))
