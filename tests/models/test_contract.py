"""What every model must do. A new model joins by adding itself to `MODELS`."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from caserec.config import BASELINES, NEURAL_BASELINES
from caserec.config.imrl import ImrlSettings
from caserec.config.load import resolve_settings
from caserec.dataset import TEST
from caserec.evaluation import metrics
from caserec.evaluation.cases import Cases
from caserec.evaluation.ranking import click_chances, rank_cases
from caserec.histories import UNKNOWN
from caserec.imrl.simulated_users import Simulation
from caserec.imrl.training import train
from caserec.pipeline import fitting, rounds
from caserec.pipeline.experiment import Experiment
from caserec.serving.click_probability import MODEL_ALONE
from caserec.serving.frames import FramePredictor
from caserec.serving.stored import StoredModel
from caserec.serving.tables import Predictor
from caserec.storage import pack_recommender
from caserec.tracking.pyfunc import log_pyfunc
from caserec.tracking.runs import Run
from tests import synthetic

NETWORK = {
    "width": 16,
    "layers": 1,
    "heads": 2,
    "steps": 8,
    "state_length": 3,
    "epochs": 3,
    "learning_rate": 0.01,
}
LEARNED = ["caserec", "augmented", "paper", *NEURAL_BASELINES]
MODELS = ["caserec", "augmented", "paper", "policy", *BASELINES]
SIMULATORS = ["simulator", "paper-simulator"]
RIVALS = [name for name in NEURAL_BASELINES if name != "sasrec"]  # networks that only a study trains


def rivals_slow(names):
    """For tests that need a fit of their own."""
    return [pytest.param(name, marks=[pytest.mark.slow] * (name in RIVALS)) for name in names]


@cache
def experiment(log, preset="default"):
    settings = dict.fromkeys(("recommender", "simulator", *NEURAL_BASELINES), NETWORK) | {
        "preset": preset,
        "evaluation": {"hide_seen": "nothing"},
        "augmentation": {"rounds": 1, "length": 3},
    }
    if log == "noise":
        settings |= dict.fromkeys(RIVALS, NETWORK | {"epochs": 1})
    dataset = getattr(synthetic, log)()
    ids = dataset.items.ids.to_pylist()
    features = {
        "item_id": ids,
        "tags": [[f"shelf={id[-1]}"] for id in ids],
        "numbers": [[len(id) / 2] for id in ids],
    }
    features = pa.table(features | {"vector": pa.array([[]] * len(ids), pa.list_(pa.float32()))})
    return Experiment(replace(dataset, features=features), resolve_settings(settings))


@cache
def trend(log):
    return experiment(log).fit_trend()


@cache
def fitted(name, log):
    run = experiment(log, "paper" if name.startswith("paper") else "default")
    if name in SIMULATORS:
        simulator = fitting.fit_simulator(run, trend(log))
        return replace(simulator, recommender=replace(simulator.recommender, calibration=MODEL_ALONE))
    if name in ("caserec", "paper"):
        return fitting.blended(run, fitting.pretrain(run, trend(log)))
    if name == "policy":
        simulation = Simulation.of(run, fitted("simulator", log).network)
        brief = ImrlSettings(steps=64, random_steps=32, checkpoints=1, episodes=2)
        actor = train("sac", 0, simulation.task, brief)[1].actor()
        return fitting.Fitted(name, run.recommender(simulation.model.steered(actor=actor)))
    if name == "augmented":
        augmenter, pretrained = (
            rounds.Augmenter(run, fitted("simulator", log).network, trend(log)),
            fitted("caserec", log),
        )
        return rounds.train_rounds(augmenter, pretrained, augmenter.counterfactuals(pretrained.network, 1))[1]
    return fitting.fit_baseline(run, name)


def all_scores(recommender, cases):
    """Every item's score and chance of a click, for one case."""
    ((_, requests, snapshot),) = cases.periods()
    lists = recommender.recommend(requests, snapshot, len(snapshot.items))
    return lists.items, lists.scores, recommender.click_probability(requests, lists.items, snapshot)


def with_rows_redrawn(run, rows):
    histories, rng = run.dataset.histories, np.random.default_rng(0)
    item = np.where(
        rows, (histories.item + rng.integers(1, 40, len(rows))) % len(run.dataset.items), histories.item
    )
    clicked = histories.clicked ^ rows
    histories = replace(
        histories, item=item.astype(np.int32), clicked=clicked, feedback=clicked.astype(np.uint8)
    )
    return replace(run, dataset=replace(run.dataset, histories=histories))


@pytest.mark.parametrize("name", MODELS + SIMULATORS)
def test_scores_ignore_the_answer_its_slate_and_everything_later(name):
    run, recommender = experiment("noise"), fitted(name, "noise").recommender
    time = run.dataset.histories.time
    for row in run.test.rows[::60]:
        changed = with_rows_redrawn(run, time >= time[row])
        before, after = (
            all_scores(recommender, Cases(each.replay, np.array([row]))) for each in (run, changed)
        )
        np.testing.assert_equal(after, before)


@pytest.mark.parametrize("name", [*LEARNED, "trending", "ease"])
def test_scores_do_depend_on_what_came_before(name):
    run, recommender = experiment("noise"), fitted(name, "noise").recommender
    time, rows = run.dataset.histories.time, run.test.rows[-1:]
    changed = with_rows_redrawn(run, time < time[rows[0]])
    before, after = (all_scores(recommender, Cases(each.replay, rows))[1] for each in (run, changed))
    assert not np.allclose(before, after)


@pytest.mark.parametrize(
    "name", rivals_slow(["caserec", "sasrec", "popularity", "ease", "simulator", *RIVALS])
)
def test_weights_do_not_depend_on_test_rows(name, monkeypatch):
    run = experiment("noise")
    changed = with_rows_redrawn(run, run.dataset.split == TEST)
    expected = pack_recommender(fitted(name, "noise").recommender)
    monkeypatch.setitem(globals(), "experiment", lambda *_: changed)
    monkeypatch.setitem(globals(), "trend", trend.__wrapped__)
    assert pack_recommender(fitted.__wrapped__(name, "noise").recommender) == expected


@pytest.mark.parametrize("name", MODELS)
def test_on_noise_it_scores_chance(name):
    cases = experiment("noise").test
    recall = metrics.recall(rank_cases(fitted(name, "noise").recommender, cases).rank, 10).mean()
    assert recall == pytest.approx(10 / 50, abs=0.08)


@pytest.mark.parametrize("name", rivals_slow(LEARNED))
def test_it_finds_a_planted_rule(name):
    rank = rank_cases(fitted(name, "planted").recommender, experiment("planted").test).rank
    assert metrics.recall(rank, 1).mean() > 0.9


@pytest.mark.parametrize("name", SIMULATORS)
@pytest.mark.parametrize(("log", "expected"), [("noise", 0.5), ("planted", 1.0)])
def test_a_simulator_knows_what_can_be_known(name, log, expected):
    impressions = experiment(log).held_out(TEST, clicks_only=False)
    chance = click_chances(fitted(name, log).recommender, impressions)
    assert metrics.auc(chance, impressions.clicked)(np.ones(len(chance))) == pytest.approx(expected, abs=0.06)


def frame_of(dataset, requests):
    rows, owner = requests.histories.rows()
    histories = dataset.histories
    return pd.DataFrame(
        {
            "user_id": owner.astype(str),
            "item_id": dataset.items.decode(histories.item[rows]),
            "clicked": histories.clicked[rows].astype(np.int64),
            "timestamp": pd.to_datetime(histories.time[rows], unit="us"),
        }
    )


@pytest.mark.parametrize("name", rivals_slow(MODELS))
def test_the_loaded_pyfunc_returns_the_list_that_evaluation_scored(name, workspace):
    import mlflow

    run, recommender = experiment("planted"), fitted(name, "planted").recommender
    which, requests, snapshot = list(run.test.periods())[-1]
    evaluated = rank_cases(recommender, run.test).lists[which, :10]
    card = {"feedback": ["skip", "click"]}
    stored = StoredModel.write(
        workspace / "model", card, pack_recommender(recommender), snapshot, np.zeros(1)
    )
    model = mlflow.pyfunc.load_model(
        f"models:/{log_pyfunc(stored, Run.parent('contract', 'run').id, 'model')}"
    )
    for case in range(5):
        now = pd.Timestamp(requests.now[case], unit="us").isoformat()
        served = model.predict(frame_of(run.dataset, requests.select(np.array([case]))), params={"now": now})
        assert served["item_id"].tolist() == run.dataset.items.decode(evaluated[case]).tolist()


def serving(name):
    run = experiment("noise")
    recommender = replace(fitted(name, "noise").recommender, hide_seen="shown")
    return FramePredictor(Predictor(recommender, run.replay.timeline.latest(), ["skip", "click"]))


ODD_USERS = pd.DataFrame(
    [
        ("new", "007", 1),
        ("new", "008", 0),
        ("strange items", "7", 1),
        ("strange items", "never seen", 0),
        ("no history", None, 0),
        ("never clicks", "001", 0),
        *(("long", f"{code:03}", code % 2) for code in range(30)),
    ],
    columns=["user_id", "item_id", "clicked"],
)


@pytest.mark.parametrize("name", MODELS)
def test_odd_users_get_a_full_list_and_the_same_one_alone(name):
    together = serving(name)(ODD_USERS, {"k": 5})
    assert together["user_id"].unique().tolist() == ODD_USERS["user_id"].unique().tolist()
    for user, rows in ODD_USERS.groupby("user_id"):
        alone, listed = serving(name)(rows, {"k": 5}), together[together["user_id"] == user]
        assert alone["rank"].tolist() == [1, 2, 3, 4, 5]
        assert alone["item_id"].tolist() == listed["item_id"].tolist()
        assert not set(alone["item_id"]) & set(rows["item_id"])
        np.testing.assert_allclose(
            alone[["score", "click_probability"]], listed[["score", "click_probability"]], atol=1e-4
        )
        assert alone["click_probability"].between(0, 1, inclusive="neither").all()


@pytest.mark.parametrize("name", MODELS)
def test_k_above_the_catalogue_returns_every_unseen_item_once(name):
    rows = ODD_USERS[ODD_USERS["user_id"] == "new"]
    everything = serving(name)(rows, {"k": 10_000})["item_id"].tolist()
    assert sorted(everything) == [f"{code:03}" for code in range(50) if code not in (7, 8)]
    for k in (1, 5, 10):
        assert serving(name)(rows, {"k": k})["item_id"].tolist() == everything[:k]


@pytest.mark.parametrize("name", MODELS)
def test_the_order_of_rows_within_a_slate_does_not_matter(name):
    rows = ODD_USERS[ODD_USERS["user_id"] == "long"].assign(slate_id=[str(row // 10) for row in range(30)])
    reordered = rows.iloc[::-1].sort_values("slate_id", kind="stable")
    pd.testing.assert_frame_equal(serving(name)(rows, {}), serving(name)(reordered, {}))


@pytest.mark.parametrize("name", rivals_slow(MODELS))
def test_batch_size_does_not_change_evaluation(name, monkeypatch):
    recommender, cases = fitted(name, "planted").recommender, experiment("planted").test
    large = rank_cases(recommender, cases)
    monkeypatch.setattr("caserec.serving.recommender._BATCH_REQUESTS", 16)
    np.testing.assert_array_equal(rank_cases(recommender, cases).rank, large.rank)
    assert (large.lists != UNKNOWN).all()
