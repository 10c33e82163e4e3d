import numpy as np
import pytest
from scipy.spatial import cKDTree

from benchmarks.simulation import motions
from pcloud import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.sim import Simulation, Tabletop


@pytest.fixture(scope="module")
def episodes():
    return list(map(Simulation("test", particles=3001, seed=1).episode, range(6)))


def test_things_are_moved_turned_and_deformed(episodes):
    moved, turned, deformed = np.array([np.max(motions(episode), axis=0) for episode in episodes]).T
    assert (moved >= 0.05).sum() >= 5
    assert (turned >= 30).sum() >= 3
    assert (deformed >= 0.01).any()


def test_particles_are_counted_and_scenes_are_calm(episodes):
    for episode in episodes:
        free = episode.positions[:, episode.kinds == FREE]
        assert (episode.positions.shape, episode.dt) == ((40, 3001, 3), 0.1)
        assert free.shape[1] > 3001 / 4
        assert len(np.unique(episode.colors[episode.kinds == FREE], axis=0)) >= 4
        assert not np.ptp(episode.positions[:, episode.kinds == STATIC], axis=0).any()
        assert np.abs(free[2] - free[0]).max() < 1e-4
        assert np.linalg.norm(np.diff(free, axis=0), axis=2).max() < 0.1
        assert free[..., 2].min() > -0.002
        travel = np.linalg.norm(free - free[0], axis=2).max(0)
        assert (travel < 5e-5).mean() > 0.1


def test_a_carried_thing_is_rigid_and_between_the_fingers(episodes):
    episode = episodes[2]
    frame, bodies = episode.positions[20], np.unique(episode.bodies[episode.kinds == FREE])
    held = episode.bodies == max(bodies, key=lambda body: frame[episode.bodies == body, 2].min())
    assert frame[held, 2].min() > 0.02
    gaps, _ = cKDTree(frame[held]).query(frame[episode.kinds == DRIVEN])
    assert len(set(episode.bodies[episode.kinds == DRIVEN][gaps < 0.008])) == 2
    spans = np.linalg.norm(episode.positions[:, held] - episode.positions[:, held][:, :1], axis=2)
    assert np.ptp(spans, axis=0).max() < 1e-4


def test_an_episode_depends_on_seed_split_and_number_but_not_on_the_particle_count(episodes):
    again = Simulation("test", particles=3001, seed=1).episode(1)
    np.testing.assert_array_equal(again.positions, episodes[1].positions)
    for other in (Simulation("train", particles=9, seed=1), Simulation("test", particles=9, seed=2)):
        assert not np.allclose(other.episode(1).actions, again.actions)

    worlds = [Tabletop(count, [1, 2, 1]) for count in (1, 500)]
    for world in worlds:
        world.place(again.actions[0])
        for command in again.actions[1:20]:
            world.step(command)
    np.testing.assert_array_equal(worlds[0].data.qpos, worlds[1].data.qpos)


def test_driven_particles_are_foreseen_without_stepping():
    world = Tabletop(2000, seed=3)
    script = np.tile([[-0.1, -9, 0.2, 1, 0.05], [0.3, 0.1, 0.18, -0.5, 0.02]], (9, 1, 1))
    before = world.positions()
    best_rollout = world.driven(np.stack([script, script[:, ::-1]]))
    np.testing.assert_array_equal(world.driven(script[0]), best_rollout[0, 0])
    np.testing.assert_array_equal(world.positions(), before)
    for command, expected in zip(script, best_rollout[0], strict=True):
        np.testing.assert_allclose(world.step(command)[world.kinds == DRIVEN], expected, atol=1e-3)
    np.testing.assert_allclose(world.data.body("left/palm").xpos, [-0.1, -0.28, 0.2], atol=1e-3)
    with pytest.raises(InputError, match="both arms"):
        world.step(script[0, 0])
