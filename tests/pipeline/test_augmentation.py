from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from caserec.config.load import resolve_settings
from caserec.histories import Histories
from caserec.models.stream import CachedStream, Stream
from caserec.pipeline import fitting, rounds
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.files import FolderStore
from caserec.storage import pack_histories, pack_recommender
from tests import synthetic

SMALL = {"width": 16, "layers": 1, "steps": 8, "epochs": 3, "learning_rate": 0.02}
STRATEGIES = ["random", "self-improving"]


def experiment(**augmentation):
    values = {
        "recommender": SMALL,
        "simulator": SMALL,
        "augmentation": {"length": 4, "ratio": 1.2} | augmentation,
    }
    return Experiment(synthetic.evens(), resolve_settings(values))


@cache
def models():
    return fitting.fit_simulator(experiment(), None), fitting.pretrain(experiment(), None)


def augmenter(**augmentation):
    return rounds.Augmenter(experiment(**augmentation), models()[0].network, None)


def first_round(**augmentation):
    made = augmenter(**augmentation)
    shards = rounds.plan_shards(made.experiment)
    return shards, Histories.concatenate(
        [block for blocks in shards for block in made.counterfactuals(models()[1].network, 1, blocks)]
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_number_of_shards_does_not_change_the_data(strategy):
    (one, whole), (four, sharded) = (first_round(strategy=strategy, shards=shards) for shards in (1, 4))
    assert (len(one), len(four)) == (1, 4)
    assert pack_histories(whole) == pack_histories(sharded)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_sequence_is_a_training_prefix_and_marked_rows_that_the_simulator_answered(strategy):
    _, made = first_round(strategy=strategy, soft_labels=False)
    assert len(made) == round(1.2 * 240 * 4)  # δ × training users × their windows
    rows, owner = made.rows()
    assert (made.target == (rows >= made.end[owner] - 4)).all()
    assert not made.simulated_click[~made.target].any()
    assert (made.simulated_click[made.target] == made.clicked[made.target]).all()
    assert np.mean(made.clicked[made.target] == (made.item[made.target] % 2 == 0)) > 0.9
    assert len(np.unique(owner << 32 | made.item)) == len(rows)  # nothing is shown twice


def test_sequences_branch_only_from_training_rows():
    run = experiment()
    assert not run.dataset.split[rounds.plan_round(run, 1).replaced_rows].any()


def test_random_shows_anything_and_self_improving_shows_what_the_recommender_expects_to_be_clicked():
    even = {}
    for strategy in STRATEGIES:
        _, made = first_round(strategy=strategy)
        even[strategy] = np.mean(made.item[made.end - 1] % 2 == 0)
    assert even["random"] == pytest.approx(0.5, abs=0.06)
    assert even["self-improving"] > 0.9


def test_no_strategy_is_one_empty_shard_and_the_pretrained_model():
    made = augmenter(strategy="none")
    assert rounds.plan_shards(made.experiment) == [[]]
    assert [model.name for model in rounds.train_rounds(made, models()[1], [])] == ["caserec-noaug"]


def test_rounds_go_on_while_they_improve_and_a_checkpoint_restores_them(tmp_path, monkeypatch):
    scores, train = iter([2.0, 3.0, 2.5]), rounds.train  # the augmented model's, for each round

    def scored(model, data, recipe, seed, validate, report):
        return train(model, data, recipe, seed, lambda _: {"score": 0.1 if data.is_control else next(scores)})

    monkeypatch.setattr(rounds, "train", scored)
    made, store = augmenter(rounds=5, ratio=0.1), FolderStore(tmp_path)
    pretrained = replace(models()[1], curve=[{"score": 1.0}])
    generated = made.counterfactuals(pretrained.network, 1)
    control, augmented = rounds.train_rounds(made, pretrained, generated, store)
    assert [epoch["score"] for epoch in augmented.curve] == [1.0, 2.0, 3.0, 2.5]
    assert [epoch["batches"] for epoch in control.curve[1:]] == [
        epoch["batches"] for epoch in augmented.curve[1:]
    ]

    last = max((tmp_path / "checkpoints").iterdir())
    last.write_bytes(last.read_bytes()[:-9] + b"corrupted")
    scores = iter([2.5])  # only the damaged round trains again
    _, again = rounds.train_rounds(made, pretrained, generated, store)
    assert pack_recommender(again.recommender) == pack_recommender(augmented.recommender)


@pytest.mark.parametrize("timed", [False, True])
def test_rollouts_that_remember_equal_those_that_encode_afresh(timed, monkeypatch):
    network = SMALL | {"layers": 2, "steps": 16, "epochs": 1}
    augmentation = {"strategy": "self-improving", "length": 4}
    settings = resolve_settings({"recommender": network, "augmentation": augmentation})
    run = Experiment(synthetic.noise(users=60, timed=timed), settings)
    model = fitting.pretrain(run, None).network
    made = rounds.Augmenter(run, model, None)
    assert isinstance(made.rollout(model).stream(model), CachedStream)
    remembered = Histories.concatenate(made.counterfactuals(model, 1))
    monkeypatch.setattr("caserec.models.stream.CachedStream", Stream)
    afresh = Histories.concatenate(made.counterfactuals(model, 1))
    np.testing.assert_array_equal(remembered.item, afresh.item)
    np.testing.assert_array_equal(remembered.clicked, afresh.clicked)
    np.testing.assert_allclose(remembered.simulated_click, afresh.simulated_click, atol=1e-5)
