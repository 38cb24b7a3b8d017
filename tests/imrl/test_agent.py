from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
import torch

from caserec.config.imrl import ImrlSettings
from caserec.imrl.counterfactuals import Splicer, StateLayout, threshold
from caserec.imrl.dynamics import Dynamics, Transitions
from caserec.imrl.environments import make_environments
from caserec.imrl.training import Task, build, train
from tests.imrl import games

GAME = Task(partial(make_environments, "tests.imrl.games:Game"))
SHORT = ImrlSettings(
    steps=1600, random_steps=640, environments=8, width=32, batch=64, checkpoints=1, discount=0
)


def transitions(count, seed, policy=lambda state, noise: noise):
    rng = np.random.default_rng(seed)
    state = rng.uniform(-1, 1, (count, 5))
    action = policy(state, rng.uniform(-1, 1, (count, 1)))
    following, reward = games.true_step(state, action)
    columns = state, action, following, np.zeros((count, 1)), reward[:, None]
    return Transitions(*(torch.tensor(column, dtype=torch.float32) for column in columns))


def learned_from(data, inverse, forward):
    torch.manual_seed(0)
    dynamics = Dynamics(data, 48, 0.01)
    for _ in range(300):
        dynamics.learn(data.select(torch.randint(len(data.state), (128,))), inverse, forward)
    return dynamics


@cache
def dynamics():
    return learned_from(transitions(4000, 0), inverse=True, forward=True)


@torch.no_grad()
def empowerment(dynamics, fresh):
    """Where the user responds to the action, and where they do not."""
    nats, sensitive = dynamics.empowerment(fresh)[:, 0], fresh.state[:, games.SENSITIVITY] > 0
    return float(nats[sensitive].mean()), float(nats[~sensitive].mean())


def test_empowerment_is_higher_where_actions_matter():
    matters, does_not = empowerment(dynamics(), transitions(1000, 1))
    assert matters > 1
    assert does_not == pytest.approx(0, abs=0.3)


def test_being_predictable_earns_no_empowerment():
    def habit(state, noise):
        return 0.9 * state[:, :1] + 0.05 * noise

    habitual = learned_from(transitions(4000, 0, habit), inverse=True, forward=False)
    assert empowerment(habitual, transitions(1000, 1, habit))[1] == pytest.approx(0, abs=0.3)


def spliced(tolerance, layout):
    """Rewarded transitions, and one counterfactual of each where it has one."""
    sources, donors = transitions(1500, 2), transitions(300, 3)
    sources = sources.select(sources.reward[:, 0] > 0)
    nobody = torch.zeros(len(sources.state), len(donors.state), dtype=torch.bool)
    made = Splicer(dynamics(), layout, tolerance)(sources, donors, nobody, 1)
    return sources.select((made.action == sources.action.T).int().argmax(1)), made


def share_valid(made):
    following, reward = games.true_step(made.state.numpy(), made.action.numpy())
    close = np.abs(following - made.following.numpy()).max(1) < 0.15
    return (close & (reward == made.reward[:, 0].numpy())).mean()


def test_counterfactuals_are_valid_under_the_true_dynamics_and_blind_swaps_are_not():
    # Donors alike only in what does not matter differ widely in what does.
    layout = replace(StateLayout.plain(5), identity=slice(games.IRRELEVANT, games.IRRELEVANT + 1))
    sources, made = spliced(SHORT.tolerance, layout)
    assert len(made.state) > 200
    assert share_valid(made) > 0.95
    assert share_valid(spliced(np.inf, layout)[1]) < 0.3
    swapped = (made.state != sources.state).float().mean(0)
    assert min(swapped[games.IRRELEVANT], swapped[games.CYCLE]) > 0.7 > swapped[games.TASTE]


def test_a_component_is_swapped_whole_and_from_a_similar_user():
    sources, made = spliced(SHORT.tolerance, StateLayout((0, 1, 2, 3, 3), slice(3, 5)))
    swapped = made.state != sources.state
    assert swapped[:, 3].any()
    assert torch.equal(swapped[:, 3], swapped[:, 4])
    assert (made.state - sources.state)[:, 3:].abs().max() < 0.3


def test_the_threshold_rises_as_far_as_the_largest_reward():
    assert [threshold(1.1, progress, 1.8) for progress in (0, 0.5, 1)] == pytest.approx([1, 1.5, 1.8])


def replay_of(agent, rewards):
    """A buffer that has met these rewards, in a hundred steps of every environment."""
    settings = replace(SHORT, steps=800, batch=8, width=4, tolerance=np.inf, counterfactuals=1)
    buffer = build(agent, GAME.make(8, False), None, 0, settings).replay_buffer
    data = transitions(800, 0)
    for rows in np.arange(800).reshape(100, 8):
        step = data.select(rows)
        buffer.add(
            step.state.numpy(), step.following.numpy(), step.action.numpy(), rewards[rows], 0, [{}] * 8
        )
    buffer.prepare()
    return buffer


@pytest.mark.parametrize(
    ("agent", "augmented", "motivated"),
    [
        ("imrl", {4}, True),
        ("imrl-e", {4}, False),
        ("imrl-a", set(), True),
        ("imrl-t", {2, 4}, True),
        ("imrl-kl", {4}, True),
    ],
)
def test_each_ablation_leaves_out_its_part(agent, augmented, motivated, monkeypatch):
    monkeypatch.setattr("caserec.imrl.agent._WARM_UP", 1)
    buffer = replay_of(agent, np.resize([0, 0, 1, 1, 2, 4, -3], 800))
    assert set(buffer.counterfactuals.reward[:, 0].tolist()) == augmented
    rewards = buffer.sample(64).rewards
    assert (rewards != rewards.round()).any() == motivated


def test_imrl_learns_what_no_constant_action_can_earn():
    curve, policy = train("imrl", 0, GAME, SHORT)
    assert curve.returns[-1] > 2.5 > train("constant", 0, GAME, SHORT)[0].returns[-1]
    assert share_valid(policy.learner.replay_buffer.counterfactuals) > 0.9


@pytest.mark.parametrize("agent", ["sac", "td3", "ddpg"])
def test_the_exported_actor_is_the_policy_and_a_seed_repeats(agent):
    settings = replace(SHORT, steps=96, random_steps=32, checkpoints=2, episodes=2)
    (curve, policy), (again, _) = (train(agent, 3, GAME, settings) for _ in range(2))
    assert (curve.steps, policy.learner.num_timesteps, curve.returns) == ([48, 96], 96, again.returns)
    states = transitions(20, 0).state
    np.testing.assert_allclose(policy.actor()(states), policy(states.numpy()), atol=1e-5)
