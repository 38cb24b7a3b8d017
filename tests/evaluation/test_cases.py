from dataclasses import replace

import numpy as np
import pytest

from caserec.config import Settings
from caserec.dataset import TEST, TRAIN
from caserec.evaluation.cases import CASES_PER_USER
from caserec.evaluation.random_exposure import RandomGroups
from caserec.evaluation.ranking import rank_cases
from caserec.evaluation.scorecard import Scorecard
from caserec.histories import Requests, Vocabulary
from caserec.models.baselines.counting import Popularity, Trending
from caserec.pipeline.experiment import Experiment
from caserec.serving.recommender import Recommender, visible
from caserec.trends import HALF_LIFE_HOURS, Snapshot, Timeline
from caserec.tuning.seen_filter import choose_seen_filter
from caserec.units import DAY, HOUR
from tests import synthetic


def test_a_case_has_only_rows_from_before_its_slate_and_the_last_snapshot_before_it():
    run = Experiment(synthetic.noise(), Settings())
    histories = run.dataset.histories
    for which, requests, snapshot in run.test.periods():
        rows, owner = requests.histories.rows()
        assert (histories.time[rows] < requests.now[owner]).all()
        assert (histories.time[requests.histories.end] == histories.time[run.test.rows[which]]).all()
        assert ((requests.now - snapshot.time >= 0) & (requests.now - snapshot.time < HOUR)).all()
        assert snapshot.impressions[-1].sum() == (histories.time < snapshot.time).sum()


def test_counts_halve_with_each_half_life_however_many_steps_lead_there():
    histories = synthetic.histories_of([[(0, 1)], [(0, 0)], [(1, 1)]], time=[0, HOUR, 2 * HOUR])
    timeline = Timeline(histories, np.ones(3, bool), Snapshot.empty(Vocabulary(["a", "b"])))
    hourly = HALF_LIFE_HOURS.index(1.0)
    for times in ([2 * HOUR], [1, HOUR, HOUR + 1, 2 * HOUR]):
        snapshot = list(timeline.replay(times))[-1]
        assert snapshot.impressions[hourly] == pytest.approx([1 / 4 + 1 / 2, 0])
        assert snapshot.clicks[hourly] == pytest.approx([1 / 4, 0])
        assert snapshot.known.tolist() == [True, False]
    assert timeline.latest().clicks[-1].tolist() == [1, 1]


def test_a_late_click_is_visible_only_from_its_own_time():
    histories = synthetic.histories_of([[(0, 1)]], time=[10], feedback_time=[50])
    assert [
        visible(Requests(histories, np.array([now])), Vocabulary(["a"])).histories.feedback[0]
        for now in (50, 51)
    ] == [0, 1]
    timeline = Timeline(histories, np.ones(1, bool), Snapshot.empty(Vocabulary(["a"])))
    assert [snapshot.clicks[-1, 0] for snapshot in timeline.replay([50, 51])] == [0, 1]


@pytest.mark.parametrize("timed", [True, False])
def test_an_item_that_is_only_held_out_is_unknown_to_training_and_a_miss(timed):
    dataset = synthetic.noise(timed=timed)
    item = np.where(dataset.split == TEST, 50, dataset.histories.item).astype(np.int32)
    items = dataset.items.extended(Vocabulary(["late"]))
    run = Experiment(
        replace(dataset, histories=replace(dataset.histories, item=item), items=items), Settings()
    )
    assert np.isinf(
        rank_cases(run.recommender(Popularity.of(run.replay.end_of_training)), run.test).rank
    ).all()
    described = Scorecard(run.test).description()
    assert described["share_unseen_in_training"] == 1
    assert 0 < described["share_unknowable"] < 0.3 if timed else described["share_unknowable"] == 1


def test_random_impressions_are_never_targets_trends_or_logged_cases():
    dataset = synthetic.noise()
    random = np.arange(len(dataset.split)) // 3 % 4 == 0
    run = Experiment(replace(dataset, random=random), Settings())
    assert (run.dataset.training.target == ((dataset.split == TRAIN) & ~random)).all()
    assert run.replay.timeline.latest().impressions[-1].sum() == (~random).sum()
    assert not random[run.test.rows].any()
    assert random[run.held_out(TEST, random=True).rows].all()


def test_random_groups_reward_a_model_that_knows_what_is_clicked():
    dataset = synthetic.planted()
    run = Experiment(replace(dataset, random=dataset.split == TEST), Settings())
    groups = RandomGroups.of(run.held_out(TEST, random=True, clicks_only=False))
    judged = groups.judge(Recommender(Trending(np.inf), "shown"))
    assert len(groups) > 100
    assert (judged["auc"] == 1).all()
    assert judged["ndcg"] == pytest.approx(1)


def test_no_user_has_more_than_a_fixed_number_of_cases():
    item = np.zeros((10, 400), int)
    run = Experiment(synthetic.dataset_of(item, item == 0, 1, timed=False), Settings())
    assert run.test.rows.tolist() == list(range(4000 - CASES_PER_USER, 4000))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(0, 1), (1, 1), (0, 1)], "nothing"),
        ([(0, 0), (1, 1), (0, 1)], "clicked"),
        ([(0, 1), (1, 1), (0, 0)], "shown"),
    ],
)
def test_the_seen_filter_hides_only_what_is_rarely_clicked(rows, expected):
    assert choose_seen_filter(synthetic.histories_of([[row] for row in rows])) == expected


def test_the_order_within_slates_does_not_change_the_cases():
    dataset = synthetic.evens()
    in_slates = replace(dataset.histories, opens_slate=np.arange(len(dataset.split)) % 6 == 0)
    backwards = np.arange(len(dataset.split)).reshape(-1, 6)[:, ::-1].ravel()
    reordered = replace(in_slates, item=in_slates.item[backwards], clicked=in_slates.clicked[backwards])
    runs = [
        Experiment(replace(dataset, histories=histories), Settings()) for histories in (in_slates, reordered)
    ]
    assert runs[0].test.sample(100).digest() == runs[1].test.sample(100).digest()


def test_a_slates_order_does_not_depend_on_what_other_items_exist():
    ids = [f"item {number}" for number in range(20)]
    orders = []
    for items in (Vocabulary(ids), Vocabulary(["!new", *ids])):
        slate = synthetic.histories_of([[(code, 0) for code in items.encode(ids)]])
        orders.append(items.decode(visible(Requests(slate), items).histories.item).tolist())
    assert orders[0] == orders[1] != ids


def test_a_short_log_split_by_user_still_has_snapshots():
    dataset, time = synthetic.noise(timed=False), synthetic.noise().histories.time // 100
    run = Experiment(replace(dataset, histories=replace(dataset.histories, time=time)), Settings())
    assert Scorecard(run.test).description()["share_unknowable"] < 0.15


def test_a_click_that_happens_after_training_ends_is_not_trained_on():
    dataset = synthetic.noise()
    histories = dataset.histories
    late = replace(histories, feedback_time=histories.time + 5 * HOUR * histories.clicked)
    training = replace(dataset, histories=late).training
    pending = (dataset.split == TRAIN) & (late.feedback_time >= dataset.profile["split"]["validation_from"])
    assert pending.any()
    assert not (training.target | training.clicked)[pending].any()


def test_a_log_of_dates_ends_with_its_last_day():
    histories = synthetic.histories_of([[(0, 1)], [(0, 1)]], time=[100 * DAY, 101 * DAY])
    assert Timeline(histories, np.ones(2, bool), Snapshot.empty(Vocabulary(["a"]))).latest().time == 102 * DAY
