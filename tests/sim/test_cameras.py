import numpy as np
import pytest
from scipy.spatial import KDTree

from pcloud import InputError, from_rgbd
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.sim import Cameras, Simulation, Tabletop
from pcloud.sim.cameras import aim
from pcloud.sim.engine import mujoco


def seen(world, assets=""):
    """The cloud of a scene's first frame, and each point's kind."""
    model = mujoco.MjModel.from_xml_string(f"<mujoco>{assets}<worldbody>{world}</worldbody></mujoco>")
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    target, distance = aim(model, data)
    cameras = Cameras(model, 2, 32, np.random.default_rng(0), target=target, distance=distance)
    colors, depths, kinds = cameras.shoot(data)
    return from_rgbd(depths, cameras.intrinsics, cameras.poses, colors=colors), kinds[depths > 0]


def test_cameras_find_a_far_ball_and_skip_what_is_not_drawn():
    cloud, kinds = seen("""<geom type="plane" size="0 0 1"/><body pos="30 -20 1"><freejoint/>
        <geom size="1" rgba="1 0 0 1"/><geom size="1.1" group="3"/>
        <geom size="1.2" rgba="0 1 0 0"/></body>""")
    ball = cloud.points[kinds == FREE]
    assert len(ball) > 300
    np.testing.assert_allclose(np.linalg.norm(ball - [30, -20, 1], axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(cloud.points[kinds == STATIC, 2], 0, atol=1e-5)
    assert not np.isin([cloud.fields[side][kinds == FREE] for side in ("row", "column")], (0, 31)).any()
    assert (cloud.colors[kinds == FREE, 0] > 0.4).all() and not cloud.colors[kinds == FREE, 1:].any()


@pytest.mark.parametrize(("counts", "axes"), [("5 1 1", 1), ("3 3 1", 2), ("2 2 2", 3)])
def test_flexes_hide_the_floor_and_are_hidden(counts, axes):
    flex = f"""<geom type="plane" size="0 0 1"/><flexcomp name="soft" count="{counts}" dim="{axes}"
        radius="0.02" spacing="0.1 0.1 0.1" pos="0 0 0.2" rgba="0 0 1 1"><edge equality="true"/></flexcomp>"""
    cloud, kinds = seen(flex)
    soft = cloud.points[kinds == FREE]
    assert len(soft) > 30 and abs(soft[:, 2] - 0.2).max() < 0.071
    assert (cloud.colors[kinds == FREE, 2] > 0.4).all() and not cloud.colors[kinds == FREE, :2].any()
    assert FREE not in seen(flex + '<geom type="box" size="0.3 0.3 0.3"/>')[1]


def test_each_flex_has_its_own_material():
    cloth = """<flexcomp name="{0}" material="{0}" count="3 3 1" dim="2" spacing="0.1 0.1 0.1" pos="{1} 0 0">
        <edge equality="true"/></flexcomp>"""
    materials = '<asset><material name="red" rgba="1 0 0 1"/><material name="blue" rgba="0 0 1 1"/></asset>'
    cloud, _ = seen(cloth.format("red", -0.2) + cloth.format("blue", 0.2), materials)
    assert {*cloud.colors.argmax(1)} == {0, 2}
    np.testing.assert_array_equal(cloud.colors.argmax(1), 2 * (cloud.points[:, 0] > 0))


def test_a_video_shows_the_particles_and_does_not_change_them():
    simulation = Simulation("valid", particles=3000, seed=2, cameras=2, image_size=24)
    video, episode = simulation.video(1), Simulation("valid", particles=3000, seed=2).episode(1)
    np.testing.assert_array_equal(video.robot, episode.positions[:, episode.kinds == DRIVEN])
    # Shipped weights were trained on the cameras of this key.
    cameras = Cameras(Tabletop(1).model, 2, 24, np.random.default_rng([1, 1, 2, 1]))
    np.testing.assert_array_equal(video.poses[-1], cameras.poses)
    for frame in (0, 39):
        cloud = video.cloud(frame)
        objects = KDTree(episode.positions[frame, episode.kinds == FREE])
        assert objects.query(cloud.points[cloud.fields["kind"] == FREE])[0].max() < 0.02
    with pytest.raises(InputError, match="no cameras"):
        Simulation().video(0)
