from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from caserec.config.load import resolve_settings
from caserec.dataset import TRAIN
from caserec.imrl.simulated_users import SimulatedUser, SimulatedUsers, Simulation
from caserec.imrl.training import train
from caserec.pipeline import fitting
from caserec.pipeline.experiment import Experiment
from caserec.storage import pack_recommender, unpack_recommender
from tests import synthetic

SETTINGS = {
    "simulator": {"width": 8, "layers": 1, "steps": 8, "epochs": 3, "learning_rate": 0.01},
    "imrl": {"horizon": 12, "steps": 64, "random_steps": 32, "checkpoints": 1, "episodes": 2},
}


@cache
def trained():
    """Only even items are ever clicked."""
    experiment = Experiment(synthetic.evens(), resolve_settings(SETTINGS))
    return experiment, fitting.fit_simulator(experiment, None).network


def simulation(features=None, **changes):
    experiment, simulator = trained()
    settings = replace(experiment.settings, imrl=replace(experiment.settings.imrl, **changes))
    return Simulation.of(replace(experiment, settings=settings), simulator, features)


def episode(simulation, policy, users=32):
    """[steps, users] items and rewards."""
    env = SimulatedUsers(simulation, users)
    states, _ = env.reset(seed=0)
    items, rewards = [], []
    for step in range(simulation.settings.horizon):
        states, reward, terminated, truncated, info = env.step(policy(states))
        assert not terminated.any()
        assert (truncated == (step == simulation.settings.horizon - 1)).all()
        items.append(info["item"])
        rewards.append(reward)
    return np.array(items), np.array(rewards)


def still(states):
    return np.zeros((len(states), 8), np.float32)


def test_it_passes_gymnasiums_checker():
    check_env(SimulatedUser(simulation()), skip_render_check=True)


def test_episodes_start_from_training_rows_alone():
    dataset = trained()[0].dataset
    starts, users = simulation().starts(500, np.random.default_rng(0))
    assert (dataset.split[starts.histories.rows()[0]] == TRAIN).all()
    assert (dataset.split[dataset.histories.start[users]] == TRAIN).all()
    assert len(np.unique(starts.histories.lengths)) > 10


def test_an_episode_repeats_no_item_and_leaves_the_log_alone():
    before = trained()[0].dataset.histories.item.copy()
    items, _ = episode(simulation(), still)
    assert all(len(set(user)) == len(user) for user in items.T)
    np.testing.assert_array_equal(trained()[0].dataset.histories.item, before)


def test_an_action_picks_the_nearest_item_and_earns_its_chance_of_a_click():
    free, snapshot = simulation(reach=1000, caution=0), trained()[0].replay.end_of_training
    starts, _ = free.starts(1, np.random.default_rng(0))
    for item in (10, 11):
        pull = free.model.read(starts, snapshot).situation().pulls[item] / 1000
        items, rewards = episode(free, lambda states, pull=pull: pull.repeat(len(states), 1).numpy())
        assert (items[0] == item).mean() > 0.6  # the others have seen it
        assert rewards[0, items[0] == item].mean() == pytest.approx(1 - item % 2, abs=0.25)


def test_no_action_lifts_an_item_by_more_than_its_reach_allows():
    bounded = simulation()
    starts, _ = bounded.starts(8, np.random.default_rng(0))
    situation = bounded.model.read(starts, trained()[0].replay.end_of_training).situation()
    lift = situation.scores(situation.pulls[:8].sign()) - situation.unsteered
    assert 0 < lift.max() <= bounded.settings.reach * 8**0.5


def test_a_session_unlike_the_logged_ones_earns_less():
    def rut(states):
        return np.ones((len(states), 8), np.float32)

    trusting, cautious = (episode(simulation(reach=1000, caution=caution), rut)[1] for caution in (0, 1))
    kept = (cautious / trusting).mean(1)
    assert kept[0] > 0.9
    assert kept[-1] < 0.7


def test_user_features_open_the_state_and_choose_similar_users():
    features = np.arange(1, 301, dtype=np.float32)[:, None].repeat(2, 1)
    featured = simulation(features)
    states, _ = SimulatedUsers(featured, 200).reset(seed=0)
    _, users = featured.starts(200, np.random.default_rng(0))
    known = states[:, 0] > 0
    assert 0.3 < known.mean() < 0.7
    np.testing.assert_array_equal(states[known, :2], features[users[known]])
    assert (featured.layout.identity, featured.layout.component[:3]) == (slice(2), (0, 0, 1))


def test_the_stored_policy_recommends_what_it_picks_in_the_environment():
    featured, experiment = simulation(np.zeros((300, 2), np.float32), reach=20), trained()[0]
    _, policy = train("sac", 0, featured.task, featured.settings)
    stored = pack_recommender(experiment.recommender(featured.model.steered(actor=policy.actor())))
    env = SimulatedUsers(featured, 32)
    states, _ = env.reset(seed=0)
    steered, unsteered = (
        recommender.recommend(env.sessions.requests, experiment.replay.end_of_training, 1).items[:, 0]
        for recommender in (unpack_recommender(stored), experiment.recommender(featured.model))
    )
    np.testing.assert_array_equal(steered, env.step(policy(states))[4]["item"])
    assert (steered != unsteered).any()


def test_a_user_who_has_seen_everything_gives_no_reward():
    _, rewards = episode(simulation(horizon=62), still, users=2)
    assert rewards[0].all()
    assert not rewards[-1].any()


def test_richer_feedback_is_worth_its_reward():
    liking = simulation(caution=0)
    liking.model.rewards, tokeniser = [0.0, 1.0, 5.0], liking.model.network.tokeniser
    for name, part in tokeniser.named_children():
        if name.startswith("feedback"):
            part.weight.data = part.weight.data[[0, 1, 1]]
    liking.model.network.feedback_kind = kinds = torch.nn.Linear(2 * 8 + 1, 3)
    # A skip if it is not clicked, and otherwise a click or a like at even odds.
    kinds.weight.data, kinds.bias.data = torch.zeros(3, 17), torch.tensor([20.0, 0, 0])
    kinds.weight.data[0, -1] = -40
    plain = episode(simulation(caution=0), still)[1]
    np.testing.assert_allclose(episode(liking, still)[1][0], 3 * plain[0], rtol=1e-4)
