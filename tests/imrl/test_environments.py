from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest

from caserec.config.imrl import ImrlSettings
from caserec.errors import CaserecError
from caserec.imrl.curves import Curve, compare_curves, steps_to_reach
from caserec.imrl.environments import make_environment, make_environments
from caserec.imrl.training import Task, play, train
from caserec.imrl.vec_env import AsVecEnv


def test_an_environment_written_for_gym_gets_its_own_range_of_actions_and_its_seed():
    environments = make_environments("tests.imrl.games:OldGame", 2, False)
    actions = np.array([[-1, -1], [1, 0]], np.float32)
    returns, steps = play(lambda states: actions, environments, seed=0)
    assert (returns.tolist(), steps) == ([3 * 4, 3 * 7], 6)
    np.testing.assert_allclose(environments.reset(seed=5)[0][0], np.random.default_rng(5).random(3), 1e-6)


def test_the_best_constant_action_is_found():
    task = Task(partial(make_environments, "tests.imrl.games:OldGame"))
    curve, _ = train("constant", 0, task, ImrlSettings(steps=1200, checkpoints=2, episodes=2))
    assert curve.returns[-1] == pytest.approx(3 * 8, abs=0.3)


def test_a_reward_that_is_no_number_stops_the_run():
    with pytest.raises(CaserecError, match="not finite"):
        play(lambda states: np.zeros((1, 2)), make_environments("tests.imrl.games:BrokenGame", 1, False), 0)


def test_a_gymnasium_id_keeps_its_own_time_limit():
    environments = make_environments("Pendulum-v1", 2, False)
    assert play(lambda states: np.ones((2, 1), np.float32), environments, seed=0)[1] == 2 * 200


@pytest.mark.parametrize(("game", "timed_out"), [("Game", True), ("OldGame", False)])
def test_the_learner_is_told_how_and_where_an_episode_ended(game, timed_out):
    env = AsVecEnv(make_environments(f"tests.imrl.games:{game}", 1, False))
    env.seed(0)
    env.reset()
    done = [False]
    while not done[0]:
        states, _, done, (info,) = env.step(np.zeros((1, *env.action_space.shape), np.float32))
    assert info["TimeLimit.truncated"] == timed_out
    assert not np.allclose(info["terminal_observation"], states[0])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("CartPole-v1", "must have continuous actions"),
        ("Pendulm-v1", "Cannot make the environment Pendulm-v1"),
        ("no_such_module:Env", "No module named 'no_such_module'"),
        ("tests.imrl.games:Missing", "Give a Gymnasium ID, module:ID, or module:Class"),
        ("./games.py:Game", "Give a Gymnasium ID, module:ID, or module:Class"),
        ("tests.imrl.games:TASTE", "Give a Gymnasium ID, module:ID, or module:Class"),
    ],
)
def test_an_unusable_environment_is_named(name, message):
    with pytest.raises(CaserecError, match=message):
        make_environment(name)


@pytest.mark.parametrize(
    ("package", "name"),
    [
        ("sardine", "sardine_items"),
        ("sardine", "sardine_slates"),
        ("recsim", "RecSim"),
        ("recogym", "RecoGym"),
    ],
)
def test_in_the_outside_environments_the_action_matters(package, name):
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")
    environments = make_environments(f"benchmarks.imrl_environments:{name}", 2, True)
    action = np.linspace(-1, 1, environments.single_action_space.shape[0], dtype=np.float32)
    one, other = (play(lambda states, a=a: np.stack([a, a]), environments, 0)[0] for a in (action, -action))
    assert (one != other).all()


def test_one_wild_seed_does_not_move_the_interquartile_mean():
    finals = {"imrl": [4, 5, 6, 7, 1000], "sac": [3, 4, 5, 6, 0]}
    curves = [
        Curve(agent, seed, [10, 20], [final - 1, final], 1.0)
        for agent, values in finals.items()
        for seed, final in enumerate(values)
    ]
    agents = compare_curves(curves[::-1], "imrl")
    assert [point["value"] for point in agents["imrl"]["curve"]] == [5, 6]
    assert (agents["sac"]["lead"]["value"], agents["imrl"]["lead"]) == (1, None)
    assert [steps_to_reach(agents["imrl"], target) for target in (5, 6, 7)] == [10, 20, None]
