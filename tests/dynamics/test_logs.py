"""Episodes from poses, from untracked clouds, and from bags."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import pcloud
from pcloud import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from tests.io.bags.logs import Log, pose
from tests.sim.test_urdf import write_arm, write_box

SIDES = np.array([0.1, 0.06, 0.05])
BOX = trimesh.creation.box(SIDES)
PATH = np.array([pose((0.01 * step, 0, 0.025), (0, 0, 0.05 * step)) for step in range(8)])
STILL = np.array([pose((0, 0.2, 0.025))] * 8)


def seen(matrix, count, seed):
    """Other points of the box each time, with 0.5 mm of noise."""
    points = trimesh.transform_points(trimesh.sample.sample_surface(BOX, count, seed=seed)[0], matrix)
    return np.random.default_rng(seed).normal(points, 0.0005)


def test_particles_lie_on_each_shape_and_follow_its_poses(tmp_path):
    write_box(tmp_path / "box.stl", SIDES)
    robot = np.random.default_rng(0).random((8, 5, 3))
    episode = pcloud.from_poses(
        [tmp_path / "box.stl", BOX.vertices], [PATH, STILL], robot=robot, table=0, dt=0.1
    )
    first = episode.positions[:, episode.bodies == 0]
    own = (first - PATH[:, None, :3, 3]) @ PATH[:, :3, :3]
    assert np.ptp(own, axis=0).max() < 1e-9 and np.allclose(abs(2 * own / SIDES).max(2), 1)
    assert 250 < own.shape[1] < 330  # 280 cm²
    assert (episode.bodies == 1).sum() == 8 and (episode.kinds[episode.bodies <= 1] == FREE).all()
    assert not episode.positions[:, episode.kinds == STATIC, 2].any() and STATIC in episode.kinds
    assert np.array_equal(episode.positions[:, episode.kinds == DRIVEN], robot)


def test_quaternions_need_their_order():
    turns = Rotation.from_matrix(PATH[:, :3, :3]).as_quat()
    expected = pcloud.from_poses([BOX.vertices], [PATH]).positions
    for order, shift in {"xyzw": 0, "wxyz": 1}.items():
        rows = np.c_[PATH[:, :3, 3], np.roll(turns, shift, 1)]
        assert np.allclose(pcloud.from_poses([BOX.vertices], [rows], quaternions=order).positions, expected)
    with pytest.raises(InputError, match="quaternions is None; choose one of wxyz, xyzw"):
        pcloud.from_poses([BOX.vertices], [rows])
    rows[3] = 0
    with pytest.raises(InputError, match="object 0: pose 3 is not"):
        pcloud.from_poses([BOX.vertices], [rows], quaternions="wxyz")


@pytest.mark.parametrize(
    ("shapes", "poses", "cause"),
    [
        ([1000 * BOX.vertices], [PATH], "in metres"),
        ([BOX.vertices] * 2, [PATH, STILL[1:]], r"\[8, 7\] poses"),
        ([BOX.vertices], PATH, "1 shapes and 8 series"),
        ("box.stl", [PATH], "must be lists"),
    ],
)
def test_refused_poses(shapes, poses, cause):
    with pytest.raises(InputError, match=cause):
        pcloud.from_poses(shapes, poses)


def test_untracked_clouds_give_tracks_without_the_robot_and_the_table():
    random = np.random.default_rng(0)
    hand = random.normal(size=(300, 3))
    hand *= 0.02 / np.linalg.norm(hand, axis=1, keepdims=True)
    robot = hand + PATH[:, None, :3, 3] + [0, 0, 0.06]
    clouds = []
    for step in range(8):
        table = random.uniform(-0.3, 0.3, (2000, 3)) * [1, 1, 0.003]
        moving = seen(PATH[step], 1500 + 50 * step, step)
        hidden = (moving[:, 1] > 0.02) & (step > 3)
        parts = [table, moving[~hidden], seen(STILL[step], 1500, step), robot[step] + 0.001, [[np.nan] * 3]]
        clouds.append(random.permutation(np.concatenate(parts)))
    episode = pcloud.from_clouds(iter(clouds), robot=robot, table=0)
    assert len(np.unique(episode.bodies[episode.kinds == FREE])) == 2
    start, end = episode.positions[[0, -1]][:, episode.kinds == FREE]
    moved = trimesh.transform_points(start, PATH[-1] @ np.linalg.inv(PATH[0]))
    assert np.linalg.norm(end - np.where(start[:, 1:2] < 0.1, moved, start), axis=1).max() < 0.004
    with pytest.raises(InputError, match="more clouds than the robot's 2 frames"):
        pcloud.from_clouds(clouds, robot=robot[:2], table=0)
    with pytest.raises(InputError, match="shows no object"):
        pcloud.from_clouds([1000 * cloud for cloud in clouds], table=0)


def test_bending_lets_a_rope_bend():
    random = np.random.default_rng(0)

    def rope(step):
        along = random.uniform(-0.2, 0.2, 800)
        return np.c_[along, 0.25 * step * along**2, 0 * along] + random.normal(0, 0.001, (800, 3))

    clouds = [rope(step) for step in range(6)]

    def miss(**options):
        x, y, _ = pcloud.from_clouds(clouds, **options).positions[-1].T
        return abs(y - 1.25 * x**2).mean()

    assert miss(bending=0.03) < 0.003 and miss() > 0.01


def record_push(stem, kind, aside):
    """A palm on a base beside the table pushes the box along y. A depth camera and motion capture watch."""
    log = Log(kind)
    log.tf(0, "table", "base_link", pose((0.3, 0, 0.025), (0, 0, np.pi / 2)), topic="/tf_static")
    for step, time in enumerate(np.arange(0, 3.01, 0.05)):
        way = 0.06 * time
        box = pose((0.3 - aside, max(way + 0.045, 0.1), 0.025))
        log.joints(time, {"y": aside, "x": way}, late=0.03)
        log.tf(time, "table", "box", box)
        if step % 2 == 0:
            log.cloud("/camera/points", time, seen(box, 900, step), frame="table")
    log.save(stem)


def test_bags_of_each_kind_become_episodes(command):
    write_box(Path("my_arm/meshes/palm.stl"), 0.03)
    write_arm(Path("my_arm/urdf/arm.urdf"), "package://my_arm/meshes/palm.stl")
    write_box(Path("box.stl"), SIDES)
    for stem, kind, aside in [("day1/a", "ros1", 0), ("day1/b", "sqlite", 0.02), ("day2/c", "mcap", 0.01)]:
        record_push(stem, kind, aside)
    options = ["-o", "pushes", "--robot=my_arm/urdf/arm.urdf", "--world=table", "--table=0"]
    options += ["--object", "box", "box.stl"]
    assert json.loads(command("convert", *Path("day1").iterdir(), *options, "--json").out)["episodes"] == 2
    command("convert", "day2/c", *options, "--split=test")

    episode = pcloud.open_episodes("pushes", "test")[0]
    assert (len(episode), episode.dt) == (31, 0.1)
    for kind, middle in {FREE: [0.29, 0.225, 0.025], DRIVEN: [0.29, 0.18, 0.025]}.items():
        points = episode.positions[-1, episode.kinds == kind]
        np.testing.assert_allclose((points.min(0) + points.max(0)) / 2, middle, atol=1e-3)

    words = "convert", "day2/c", "-o", "followed", "--world=table", "--clouds=/camera/points"
    assert json.loads(command(*words, "--json").out)["frames"] == 31
    followed = pcloud.open_episodes("followed")[0].positions
    assert abs(followed[-1] - followed[0] - [0, 0.125, 0]).max() < 0.005
    assert "--overwrite" in command(*words, status=2).err
