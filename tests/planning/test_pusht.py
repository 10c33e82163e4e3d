import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import pcloud
from pcloud import InputError
from pcloud.dynamics import score_rollouts
from pcloud.planning import PushTPolicy

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("gym_pusht")


@pytest.fixture
def env():
    return gymnasium.make("gym_pusht/PushT-v0", obs_type="state")


def test_the_policy_solves_an_episode_of_the_unchanged_environment(env):
    policy = PushTPolicy()
    observation, _ = env.reset(seed=7)
    ended = False
    while not ended:
        action = policy(observation)
        assert env.action_space.contains(action)
        observation, _, terminated, truncated, info = env.step(action)
        ended = terminated or truncated
    assert info["is_success"]


def test_the_particles_lie_on_the_environments_own_t(env):
    observation, _ = env.reset(seed=1)
    block = env.unwrapped.block
    for point in PushTPolicy.particles(observation)[:-1]:
        assert abs(min(shape.point_query(tuple(point)).distance for shape in block.shapes)) < 1e-3


@pytest.mark.parametrize("observation", [np.zeros((96, 96, 3)), {"agent_pos": [1, 2]}, [np.nan] * 5])
def test_other_observations_are_refused(observation):
    with pytest.raises(InputError, match="observation"):
        PushTPolicy()(observation)


def test_any_environment_is_recorded_through_one_function():
    def pendulum(observation):
        return [[0, 0], observation[:2]], [1, 0]

    env = gymnasium.make("Pendulum-v1", max_episode_steps=6)
    episode, again = (pcloud.from_gymnasium(env, pendulum, seed=3, dt=0.05) for _ in range(2))
    assert episode.positions.shape == (7, 2, 2) and episode.dt == 0.05
    np.testing.assert_array_equal(episode.positions, again.positions)
    env.reset(seed=3)
    np.testing.assert_allclose(env.step(episode.actions[1])[0][:2], episode.positions[1, 1])
    with pytest.raises(InputError, match="a pair"):
        pcloud.from_gymnasium(env, lambda observation: observation)


def test_the_example_records_pushes_that_the_shipped_model_predicts(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "pushes", "--episodes", "2"])
    runpy.run_path(Path(__file__).parents[2] / "examples" / "record_pusht.py", run_name="__main__")
    episodes = pcloud.open_episodes("pushes", "test")
    total = score_rollouts(pcloud.load("pusht"), episodes, start=1, steps=6, moved=1).total
    assert total.curve("moved_error")[-1] < 0.1 * total.curve("moved_error", "nothing_moves")[-1]
