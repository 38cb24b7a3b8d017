import pytest

from caserec.evaluation import gate


def estimate(value, half_width):
    return {"value": value, "low": value - half_width, "high": value + half_width}


@pytest.mark.parametrize(
    ("lead", "passed"),
    [
        (estimate(0.01, 0.001), True),
        (estimate(-0.002, 0.01), True),  # 2% worse, within noise
        (estimate(-0.002, 0.001), False),  # 2% worse, significantly
        (estimate(-0.004, 0.01), False),  # 4% worse, within noise
    ],
)
def test_a_challenger_may_be_neither_significantly_nor_much_worse(lead, passed):
    assert gate.holds_against_champion(lead, 0.1, 500).passed is passed


def test_a_baseline_is_the_challenger_only_if_significantly_better():
    assert gate.choose_challenger({"sasrec": estimate(0.02, 0.03)})[0] == "caserec"
    leads = {"sasrec": estimate(0.02, 0.01), "trending": estimate(0.03, 0.01)}
    assert gate.choose_challenger(leads)[0] == "trending"


def test_a_tie_does_not_beat_popularity():
    assert [gate.beats_popularity(value, 0.1).passed for value in (0.1, 0.11)] == [False, True]


@pytest.mark.parametrize(
    ("augmented", "random_lead", "kept"),
    [
        (0.101, None, True),
        (0.099, None, False),
        (0.099, estimate(0.02, 0.01), True),
        (0.099, estimate(0.02, 0.03), False),
        (0.097, estimate(0.02, 0.01), False),
    ],
)
def test_augmentation_may_cost_a_little_only_where_it_gains_on_random_exposure(augmented, random_lead, kept):
    assert gate.judge_augmentation(augmented, 0.1, random_lead).passed is kept
