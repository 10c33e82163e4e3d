import json

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import pcloud
from pcloud import Episode, InputError
from pcloud.core import Source
from pcloud.dynamics.datasets.tosses import CORNERS, RATE, WIDTH
from pcloud.dynamics.poses import PoseScore, pose_errors

KINDS = [0] * 8 + [1]
TILTED = Rotation.from_rotvec([0.3, 0.2, 0.1]).apply(CORNERS)


def toss(corners=TILTED, steps=120):
    history = [np.vstack([corners + np.array([0.008 * frame, 0, 0.13]), [0, 0, 0]]) for frame in range(3)]
    return np.array(history), pcloud.load("cube").rollout(history, KINDS, [[]] * steps)[:, :8]


def write_tosses(path, lengths=(12, 9)):
    """Cubes that fly level, and spin about their own x."""
    times = np.concatenate([np.arange(length) for length in lengths])[:, None] / RATE
    turns = Rotation.from_rotvec([0, 0, 1]) * Rotation.from_rotvec(times * [5, 0, 0])
    with h5py.File(path, "w") as file:
        file["position"], file["velocity"] = times * [1, 0, 0] + [0, 0, 0.3], 0 * times + [1, 0, 0]
        file["quaternion"], file["angular_velocity"] = np.roll(turns.as_quat(), 1, 1), 0 * times + [5, 0, 0]
        file["length"] = lengths
    return CORNERS @ turns.as_matrix().mT + (times * [1, 0, 0] + [0, 0, 0.3])[:, None]


def test_a_tossed_cube_stays_rigid_and_comes_to_rest_on_a_face():
    _, future = toss()
    np.testing.assert_allclose(
        np.linalg.norm(future[-1] - future[-1, 0], axis=1),
        np.linalg.norm(CORNERS - CORNERS[0], axis=1),
        atol=2e-4,
    )
    np.testing.assert_allclose(np.sort(future[-1, :, 2]), [0] * 4 + [WIDTH] * 4, atol=0.004)
    assert np.abs(future[-1] - future[-10]).max() < 5e-4 and future[-1, :, 0].mean() > 0.15


def test_the_heading_and_other_bodies_change_nothing():
    history, future = toss(steps=40)
    turn = Rotation.from_euler("z", 2).as_matrix()
    both = np.concatenate([history @ turn, history[:, :7] + [0, 3, 0]], 1)
    found = pcloud.load("cube").rollout(both, KINDS + [0] * 7, [[]] * 40)
    np.testing.assert_allclose(found[:, :8], future @ turn, atol=1e-3)


def test_a_robot_is_refused():
    history, _ = toss(steps=1)
    with pytest.raises(InputError, match="ground alone"):
        pcloud.load("cube").rollout(history, [0] * 8 + [2], history[:1, 8:])
    with pytest.raises(InputError, match="needs the ground"):
        pcloud.load("cube").rollout(history[:, :8], [0] * 8, [[]])


def test_episodes_from_poses_are_scored_without_a_note(command):
    poses = [[0.002 * frame, 0, 0.2, 1, 0, 0, 0] for frame in range(8)]
    surface = np.vstack([share * CORNERS + (1 - share) * np.roll(CORNERS, 1, 0) for share in np.r_[:1:0.1]])
    episode = pcloud.from_poses([surface], [poses], quaternions="wxyz", table=0, dt=1 / RATE)
    pcloud.write_episodes("test.h5", [episode])
    done = command("eval", "rollout", "cube", "--data.root=.", "--json")
    assert json.loads(done.out)["position_error"] > 0 and "unit" not in done.err
    with pytest.warns(UserWarning, match="in metres too"):
        pcloud.from_poses([surface], [np.array(poses) * [1000, 1000, 1000, 1, 1, 1, 1]], quaternions="wxyz")


def test_pose_errors_are_the_distance_and_the_angle():
    assert pose_errors(
        Rotation.from_rotvec([0, 2, 0]).apply(CORNERS) + np.array([3, 0, 4]), CORNERS
    ) == pytest.approx((5, np.degrees(2)))
    score = PoseScore()
    truth = Episode(CORNERS + np.arange(3)[:, None, None] * [1, 0, 0], [0] * 8, bodies=[0] * 8)
    score.add(truth, truth.positions + np.array([0, 0.5, 0]))
    assert list(score.summary().values()) == pytest.approx([0.5, 0, 1.5, 0], abs=1e-5)
    truth.positions[2, 0] += 0.01
    score.add(truth, truth.positions)
    assert score.summary() == {}


def test_the_history_is_worked_back_from_the_velocities(tmp_path):
    corners = write_tosses("test.h5")
    with h5py.File("test.h5", "r+") as file:
        file["position"][12:14] = 9
    tosses = Source("cube_toss", str(tmp_path)).open("test")
    assert tosses.lengths == [12, 9]
    np.testing.assert_allclose(tosses[1].positions[:, :8], corners[12:], atol=1e-9)
    with h5py.File("test.h5", "r+") as file:
        file["length"][0] = 13
    with pytest.raises(InputError, match="a row for every frame"):
        Source("cube_toss", str(tmp_path)).open("test")


def test_fine_tuning_and_scoring_to_the_end_of_each_toss(command, tmp_path):
    for split in ("train", "valid", "test"):
        write_tosses(f"{split}.h5")
    short = "--trainer.max_epochs=1", "--data.steps=2", "--data.unroll=[3,3]", "--data.batch_size=2"
    command("train", "--config=cube", "--init=cube", "--data.root=.", "--out=run", *short)
    result = json.loads(command("eval", "rollout", "run", "--data.root=.", "--json").out)
    assert result["poses_to_the_end"] and result["episodes"] == 1
    assert result["position_error_nothing_moves"] == pytest.approx(5 / RATE)
    assert result["position_error"] == pytest.approx(9.81 / RATE**2 * 55 / 3, rel=0.1)  # it falls


def test_real_tosses(command, real_data):
    arguments = "--data.root", real_data / "poses" / "cube_toss", "--split=valid", "--episodes=12", "--json"
    result = json.loads(command("eval", "rollout", "cube", *arguments).out)
    assert result["position_error"] < 0.15 * WIDTH and result["rotation_error_degrees"] < 17
