import numpy as np
import pytest

from pcloud.planning import Observation, Push, Rollouts
from pcloud.planning.environments import PushingTrial


@pytest.mark.parametrize("number", range(4))
def test_a_trial_is_fair_and_its_thing_is_found_without_body_ids(number):
    trial = PushingTrial(5, number)
    world, start = trial.world, trial.centre()
    tips = world.command[world.command[:, 2].argmin(), :2]
    behind, bearing = ((way - start) / np.linalg.norm(way - start) for way in (2 * start - trial.goal, tips))
    assert 0.1 <= trial.distance() <= 0.15 and behind @ bearing < 0.65 and len(world.objects) >= 3

    push = Push(start + 0.02, trial.obj.radius, 0.6 * trial.color, trial.goal)
    rows = push.find(Observation(world.positions()[None], world.kinds, None, world.colors))
    np.testing.assert_array_equal(rows, np.flatnonzero(world.bodies == world.model.body(trial.obj.name).id))
    assert np.linalg.norm(push.place - start) < 0.005

    actions = np.tile(0.001 * bearing, (1, 2, 1))
    script = trial.script(None, actions)
    positions = [trial.step(action)[world.kinds == 2] for action in actions[0]]
    assert np.abs(positions - script[0]).max() < 0.0005 and np.linalg.norm(trial.centre() - start) < 0.0005


def test_a_thing_of_the_same_colour_elsewhere_is_not_taken_and_a_hidden_one_has_no_rows():
    points, red = np.array([[[0, 0, 0], [0.01, 0, 0], [0.2, 0, 0]]]), np.tile([0.9, 0.1, 0.1], (3, 1))
    push = Push([0.04, 0], 0.02, red[0], [0, 0.1])
    assert push.find(Observation(points, np.zeros(3), None, red)).tolist() == [0, 1]
    assert not len(push.find(Observation(points, np.zeros(3), None, red[:, ::-1])))
    assert push.place == pytest.approx([0.005, 0])


def test_the_cost_rewards_touching_the_thing_only_if_it_is_foreseen_to_move():
    tips = np.array([[-0.05, 0, 0], [0, 0.05, 0], [0.05, 0, 0], [-0.02, 0, 0], [0, 0, 0]])
    objects = np.array([[0, 0, 0]] * 4 + [[0.04, 0, 0]])
    rollouts = Rollouts(
        None, tips[:, None, None], objects[:, None, None], np.zeros((1, 3)), None, np.array([True])
    )
    behind, beside, ahead, touching, pushing = Push([0, 0], 0.03, [1, 0, 0], [0.1, 0])(rollouts)
    assert pushing < behind == pytest.approx(0.1) and behind < touching and behind < beside < ahead


def test_a_push_across_a_wide_gap_and_a_little_aside_beats_waiting():
    frames = np.arange(1, 9)[:, None]
    tips = [-0.08, 0, 0] + np.stack([0 * frames, frames]) * [0.01, 0.001, 0]
    objects = np.stack([0 * frames, (frames - 5).clip(0)]) * [0.01, 0, 0]
    rollouts = Rollouts(None, tips[:, :, None], objects[:, :, None], np.zeros((1, 3)), None, np.array([True]))
    waiting, pushing = Push([0, 0], 0.06, [1, 0, 0], [0.1, 0])(rollouts)
    assert pushing < waiting
