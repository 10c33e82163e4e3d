import numpy as np
import pytest
from scipy.spatial import KDTree

from pcloud.io.rgbd.lifting import unproject
from pcloud.sim import Simulation, Tabletop
from pcloud.sim.demonstrations import drop, fumble


@pytest.fixture(scope="module")
def worlds():
    return [Tabletop(4096, seed, varied=True) for seed in range(10)]


def objects_of(world):
    return [(obj, world.positions()[world.bodies == world.model.body(obj.name).id]) for obj in world.objects]


def test_objects_touch_and_are_stacked_and_stay_as_they_are_laid(worlds):
    stacked = touching = 0
    for world in worlds:
        for obj, points in (found := objects_of(world)):
            assert points[:, 2].min() == pytest.approx(obj.lift, abs=0.003)
            stacked += obj.lift > 0
            beside = [own for other, own in found if other is not obj and other.group == obj.group]
            touching += bool(beside)
            boxed = any(other.shape == "tee" for other, _ in found if other.group == obj.group)  # by its box
            assert boxed or not beside or KDTree(np.concatenate(beside)).query(points)[0].min() < 0.008
    assert 2 * stacked < touching and stacked


def test_colours_frictions_masses_and_fingers_vary(worlds):
    shades = [len(np.unique(world.colors[world.kinds == 0], axis=0)) for world in (*worlds, Tabletop(4096))]
    assert min(shades[:-1]) > 100 > shades[-1]
    assert np.ptp([world.model.geom("table").friction[0] for world in worlds]) > 0.2
    fingers = [world.model.geom(world.model.body("left/finger_a").geomadr[0]) for world in worlds]
    assert len({tuple(finger.size) for finger in fingers}) > 2


def test_held_objects_hang_for_one_history_and_then_fall():
    episodes = [Simulation(particles=1024, varied=True).episode(number) for number in range(3)]
    heights = np.concatenate([episode.positions[:9, episode.kinds == 0, 2] for episode in episodes], 1)
    assert np.abs(heights[2] - heights[0]).max() < 0.001
    assert (heights[2] - heights[3]).max() == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(("skill", "lifted"), [(drop, True), (fumble, False)])
def test_a_drop_lifts_its_object_and_a_fumble_does_not(skill, lifted):
    world = Tabletop(1024, 3)
    move = skill(world.objects, world.rope, np.random.default_rng(2))
    script = np.tile(world.command * [1.85, 1, 1, 1, 1], (len(move.path), 1, 1))
    script[:, int(move.path[0, 0] > 0)] = move.path
    world.place(script[0])
    rows = world.bodies == world.model.body(move.target.name).id
    lows = [world.step(command)[rows, 2].min() for command in script]
    assert (max(lows) > 0.02) == lifted and lows[-1] < 0.003


def test_cameras_see_the_textures_that_the_particles_have():
    simulation = Simulation(particles=16384, cameras=1, image_size=96, varied=True)
    episode, video = simulation.episode(1), simulation.video(1)
    loose = video.kinds[0] == 0
    points = unproject(video.depths[0], video.intrinsics, video.poses[0])[loose]
    theirs = episode.colors[KDTree(episode.positions[0]).query(points)[1]]
    hues = [
        colors / np.linalg.norm(colors, axis=1, keepdims=True)
        for colors in (video.colors[0][loose] + 0.1, theirs)
    ]
    assert np.linalg.norm(np.subtract(*hues), axis=1).mean() < 0.05
