import numpy as np
import pytest

from caserec.evaluation.significance import holm, paired_p_value


def test_holm_steps_down_and_never_reorders():
    assert holm(np.array([0.04, 0.01, 0.03, 0.005, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.6])
    assert holm(np.array([0.7, 0.8])).tolist() == [1, 1]


def test_one_in_twenty_equal_models_differ_though_a_users_cases_move_together():
    rng, users = np.random.default_rng(0), np.arange(200).repeat(10)
    differences = rng.normal(size=(1000, 200))[:, users] + rng.normal(size=(1000, 2000))
    assert 0.03 < np.mean([paired_p_value(each, users) < 0.05 for each in differences]) < 0.07
    assert np.mean([paired_p_value(each + 0.3, users) < 0.05 for each in differences]) > 0.9


def test_no_difference_or_one_user_is_no_evidence():
    assert paired_p_value(np.zeros(4), np.arange(4)) == paired_p_value(np.ones(4), np.zeros(4)) == 1
