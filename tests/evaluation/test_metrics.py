"""Every expected value here is worked out from the metric's definition."""

import numpy as np
import pytest

from caserec.evaluation import metrics
from caserec.evaluation.intervals import Bootstrap
from caserec.serving.top_k import top_k


def test_ranks_count_ties_against_the_model():
    items = np.tile([4, 2, 9, 7], (4, 1))
    scores = np.tile([3.0, 2.0, 2.0, 1.0], (4, 1))
    assert metrics.ranks(items, scores, np.array([4, 2, 9, 5])).tolist() == [1, 3, 3, np.inf]


def test_recall_and_ndcg():
    rank = np.array([1, 3, 7, np.inf])
    assert metrics.recall(rank, 5).tolist() == [1, 1, 0, 0]
    assert metrics.ndcg(rank, 5).tolist() == [1, 1 / 2, 0, 0]
    assert metrics.ndcg(rank, 10).tolist() == [1, 1 / 2, 1 / 3, 0]


def test_auc_counts_a_tie_as_half_and_takes_weights():
    auc = metrics.auc(np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False]))
    assert auc(np.ones(4)) == 3.5 / 4
    assert auc(np.array([0, 1, 3, 1])) == (1.5 + 1) / 4


def test_log_loss_and_calibration():
    chance, clicked = np.array([0.2] * 5 + [0.5] * 5), np.array([1, 0, 0, 0, 0, 1, 1, 1, 1, 0], bool)
    assert metrics.log_loss(chance, clicked)[:2] == pytest.approx([np.log(5), np.log(1.25)])
    np.testing.assert_allclose(metrics.reliability(chance, clicked), [[0.2, 0.2], [0.5, 0.8]])
    assert metrics.calibration_error(chance, clicked)(np.ones(10)) == pytest.approx(0.15)


def test_group_metrics_ignore_padding_and_put_tied_skips_first():
    scores = np.array([[3.0, 2.0, 2.0, 9.0]])
    clicked, skipped = np.array([[True, True, False, False]]), np.array([[False, False, True, False]])
    assert metrics.group_auc(scores, clicked, skipped).tolist() == [0.75]
    assert metrics.group_ndcg(scores, clicked, skipped) == pytest.approx([1.5 / (1 + 1 / np.log2(3))])


def test_coverage_is_the_share_of_the_catalogue_in_any_list():
    coverage = Bootstrap(np.array([0, 1, 2])).coverage(np.array([[0, 1], [1, 2], [5, -1]]), 10)
    assert coverage["low"] <= coverage["value"] == 0.4 <= coverage["high"]


def test_intervals_resample_users_not_cases():
    values = np.random.default_rng(0).normal(size=400)
    once = Bootstrap(np.arange(400)).mean(values)
    repeated = Bootstrap(np.arange(400).repeat(10)).mean(values.repeat(10))
    assert repeated == pytest.approx(once)
    assert once["high"] - once["low"] == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_top_k_is_a_stable_sort_whatever_the_ties(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(4**seed + 1, size=(6, 203)).astype(np.float32)
    scores[rng.random(scores.shape) < np.linspace(0, 1, 6)[:, None] ** 0.2] = -np.inf
    order = np.argsort(-scores, kind="stable")
    best = np.take_along_axis(scores, order, 1)
    for k in (1, 7, 60, 203, 300):
        items, values = top_k(scores, k)
        assert items.tolist() == np.where(best > -np.inf, order, -1)[:, :k].tolist()
        assert values.tolist() == best[:, :k].tolist()
        np.testing.assert_equal(top_k(np.where(scores > -np.inf, scores, np.nan), k), (items, values))
