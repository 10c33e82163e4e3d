import json

import numpy as np
import pytest
from scipy.spatial import KDTree

import pcloud
from pcloud import InputError
from pcloud.sim import Simulation
from pcloud.sim.materials import scene
from pcloud.sim.materials.properties import CLEARANCE, MATERIALS, SPACING
from pcloud.sim.materials.tools import SKILLS


@pytest.fixture(scope="module", params=MATERIALS)
def recorded(request):
    """The material, an episode in which every skill works, and its tools."""
    with pytest.MonkeyPatch.context() as patch:
        found, continuum = [], scene.Continuum
        patch.setattr(scene, "Continuum", lambda *parts: found.extend(parts[2]) or continuum(*parts))
        return request.param, Simulation(particles=4000, material=request.param).episode(0), found


def test_an_episode_has_that_many_free_particles_of_one_material_and_a_tenth_move(recorded):
    name, episode, tools = recorded
    free = episode.positions[:, episode.kinds == 0]
    assert free.shape == (56, 4000, 3) and len(tools) == 5 and episode.actions.shape == (56, 5, 4)
    assert set(episode.materials[episode.kinds == 0]) == {MATERIALS[name].number}
    assert (np.linalg.norm(free[30] - free[0], axis=1) > 0.01).mean() > 0.1


def test_no_particle_enters_a_tool_or_the_table(recorded):
    _, episode, tools = recorded
    free = episode.positions[:, episode.kinds == 0]
    nearest = min(tool.distances(places, frame).min() for tool in tools for frame, places in enumerate(free))
    assert CLEARANCE / 2 < nearest < 1.1 * CLEARANCE and free[..., 2].min() > CLEARANCE / 2
    for tool in tools:  # nor does one jump a tool between two frames
        turns = tool.turns()
        local = (free - tool.poses[:, None, :3]) @ turns
        halfway = (local[1:] + local[:-1]) / 2
        assert np.linalg.norm(halfway - halfway.clip(-tool.half, tool.half), axis=2).min() > tool.rounding / 2


def test_the_density_is_kept_and_is_that_of_a_smaller_scene(recorded):
    name, episode, _ = recorded
    small = Simulation(particles=400, material=name).episode(0)
    spacings = [
        np.median(KDTree(places).query(places, [5])[0])
        for one in (episode, small)
        for places in one.positions[[0, 35]][:, one.kinds == 0]
    ]
    assert spacings == pytest.approx([1.1 * SPACING] * 4, rel=0.12)


@pytest.mark.parametrize("skill", SKILLS)
def test_every_tool_moves_from_the_start_and_goes_fifteen_spacings_in_thirty_frames(skill):
    for seed in range(30):
        poses = np.stack([tool.poses[:, :3] for tool in skill(0.04, np.random.default_rng(seed))])
        assert np.linalg.norm(poses[:, 1] - poses[:, 0], axis=1).min() > 0.02 * SPACING
        assert np.linalg.norm((poses[:, 30] - poses[:, 0]).mean(0)) > 15 * SPACING


def test_the_command_records_what_the_class_gives_on_any_number_of_threads(command, tmp_path):
    words = ["simulate", str(tmp_path), "--particles=150", "--episodes=2", "--workers=2", "--json"]
    assert json.loads(command(*words, "--material=dough").out)["free"] == 150
    stored, again = pcloud.open_episodes(tmp_path)[1], Simulation(particles=150, material="dough").episode(1)
    np.testing.assert_array_equal(stored.positions, again.positions)
    np.testing.assert_array_equal(stored.materials, again.materials)
    assert "scene dough (not sand)" in command(*words, "--material=sand", status=2).err


@pytest.mark.parametrize("count", [1, 7])
def test_a_few_grains_are_a_scene(count):
    assert (Simulation(particles=count, material="sand").episode(0).kinds == 0).sum() == count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"material": "mud"}, "sand"),
        ({"cameras": 2}, "not filmed"),
        ({"varied": True}, "tabletop can be varied"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        Simulation(**{"material": "sand"} | options)
