import numpy as np
import pytest
import trimesh

from pcloud import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.sim import Robot, Simulation

URDF = """<robot name="pointer">
  <link name="base"><collision><geometry><sphere radius="0.05"/></geometry></collision></link>
  <link name="stick"><collision><origin xyz="0.5 0 0"/><geometry><box size="0.2 0.02 0.02"/></geometry>
  </collision></link>
  <joint name="turn" type="continuous"><parent link="base"/><child link="stick"/><axis xyz="0 0 1"/></joint>
</robot>"""
PUSHER = """<mujoco>
  <asset><mesh file="cube.stl"/><material name="green" rgba="0 1 0 1"/></asset>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body pos="0.15 0 0.1"><freejoint/><geom type="mesh" mesh="cube" material="green"/></body>
    <body pos="0 0 0.03" name="hand" {mocap}>{joints}<geom type="box" size="0.02 0.02 0.02"/></body>
    <body pos="0 0 0.03" name="handle" mocap="true"/>
  </worldbody>
  {drive}
</mujoco>"""
SLIDES = "".join(
    f'<joint name="{name}" type="slide" axis="{axis}" armature="3"/>'
    for name, axis in (("x", "1 0 0"), ("y", "0 1 0"))
)


def scene(folder, text):
    (folder / "scene.xml").write_text(text)
    return folder / "scene.xml"


def actuated(kind):
    return "", SLIDES, f'<actuator><{kind} joint="x"/><{kind} joint="y"/></actuator>'


@pytest.mark.parametrize(
    ("mocap", "joints", "drive"),
    [
        actuated('position kp="3000" dampratio="1"'),
        actuated('motor gear="5"'),
        actuated('velocity kv="50"'),
        ('mocap="true"', "", ""),
        ("", "<freejoint/>", '<equality><weld body1="handle" body2="hand"/></equality>'),
    ],
    ids=["position", "torque", "velocity", "mocap", "welded"],
)
def test_any_drive_pushes_a_mesh(tmp_path, mocap, joints, drive):
    trimesh.creation.box((0.06, 0.06, 0.06)).export(tmp_path / "cube.stl")
    text = PUSHER.format(mocap=mocap, joints=joints, drive=drive)
    episode = Simulation(particles=300, scene=scene(tmp_path, text)).episode(0)
    cube = episode.positions[:, episode.kinds == FREE]
    assert set(episode.kinds) == {FREE, STATIC, DRIVEN}
    assert (episode.colors[episode.kinds == FREE] == [0, 1, 0]).all()
    np.testing.assert_allclose([cube[0, :, 2].min(), cube[0, :, 2].max()], [0, 0.06], atol=1e-3)
    assert np.linalg.norm(cube[-1].mean(0) - cube[0].mean(0)) > 0.03


@pytest.mark.parametrize(("count", "axes"), [("5 1 1", 1), ("3 3 1", 2), ("2 2 2", 3)])
def test_flexes_fall_onto_a_height_field(tmp_path, count, axes):
    text = f"""<mujoco><asset><hfield name="ground" nrow="2" ncol="3" size="1 1 0.1 0.1"/></asset><worldbody>
      <geom type="hfield" hfield="ground"/>
      <flexcomp name="soft" count="{count}" dim="{axes}" spacing="0.1 0.1 0.1" pos="0 0 0.3" radius="0.01">
      <edge equality="true"/></flexcomp></worldbody></mujoco>"""
    episode = Simulation(particles=200, scene=scene(tmp_path, text)).episode(0)
    soft = episode.positions[:, episode.kinds == FREE]
    assert soft[0, :, 2].min() > 0.24
    assert abs(soft[-1, :, 2].min()) < 0.02
    assert np.ptp(soft[0, :, 0]) > 0.09


def test_no_particle_is_inside_its_own_thing(tmp_path):
    text = """<mujoco><worldbody><body><joint type="slide"/><geom size="0.1"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.05"/></body></worldbody></mujoco>"""
    points = Simulation(particles=999, scene=scene(tmp_path, text)).episode(0).positions[0]
    axis = np.clip(points, 0, [0.3, 0, 0])
    depth = np.minimum(np.linalg.norm(points, axis=1) - 0.1, np.linalg.norm(points - axis, axis=1) - 0.05)
    assert len(points) == 999
    assert np.abs(depth).max() < 0.004


def test_bad_scenes_are_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wild = """<mujoco><worldbody><body><joint stiffness="1e15" springref="50"/><geom size="0.1"/></body>
      </worldbody></mujoco>"""
    for text, cause in [("<mujoco><wrong/>", "cannot load"), ("<mujoco/>", "no surface"), (wild, "diverged")]:
        with pytest.raises(InputError, match=rf"scene\.xml.*{cause}"):
            Simulation(scene=scene(tmp_path, text), particles=9).episode(0)
    assert [path.name for path in tmp_path.iterdir()] == ["scene.xml"]


def test_a_urdf_robot_follows_its_angles(tmp_path):
    (tmp_path / "pointer.urdf").write_text(URDF)
    robot = Robot(tmp_path / "pointer.urdf", 101)
    straight, turned = robot.positions([[0], [np.pi / 2]])
    assert (robot.joints, straight.shape) == (["turn"], (101, 3))
    np.testing.assert_allclose(np.abs((straight - [0.5, 0, 0]) / [0.1, 0.01, 0.01]).max(1), 1, atol=1e-4)
    np.testing.assert_allclose(turned, straight[:, [1, 0, 2]] * [-1, 1, 1], atol=1e-6)
    np.testing.assert_array_equal(robot.positions({"turn": np.pi / 2}), turned)
    for wrong in ([0, 1], {"twist": 0}):
        with pytest.raises(InputError, match="turn"):
            robot.positions(wrong)
