"""Robots as ROS describes them."""

import numpy as np
import pytest
import trimesh

from pcloud import InputError
from pcloud.sim import Robot

INERTIAL = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'


def write_arm(path, palm, finger=None):
    """A palm that slides along x and y, and a finger that mimics the latter."""

    def link(name, mesh):
        visual = '<visual><geometry><mesh filename="package://absent/look.dae"/></geometry></visual>'
        collision = f'<collision><geometry><mesh filename="{mesh}"/></geometry></collision>' if mesh else ""
        return f'<link name="{name}">{INERTIAL}{visual}{collision}</link>'

    def slide(name, parent, child, axis, more=""):
        limit = '<limit lower="-1" upper="1" effort="1" velocity="1"/>'
        ends = f'<parent link="{parent}"/><child link="{child}"/>'
        return f'<joint name="{name}" type="prismatic">{ends}<axis xyz="{axis}"/>{limit}{more}</joint>'

    parts = [
        link("carriage", None),
        link("base_link", None),
        link("palm", palm),
        slide("x", "base_link", "carriage", "1 0 0"),
        slide("y", "carriage", "palm", "0 1 0"),
    ]
    if finger:
        mimic = '<mimic joint="y" multiplier="-2" offset="0.1"/>'
        parts += [link("finger", finger), slide("pinch", "palm", "finger", "0 0 1", mimic)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<robot name="arm">{"".join(parts)}</robot>')
    return path


def write_box(path, sides):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(np.broadcast_to(sides, 3)).export(path)


def width(path):
    robot = Robot(path, 200)
    return np.ptp(robot.positions(np.zeros(len(robot.joints)))[:, 0])


@pytest.mark.parametrize(
    "home", ["src/arm", "src/arm/urdf/hand", "src/hand", "ros/hand", "install/share/hand"]
)
def test_a_package_is_found(tmp_path, monkeypatch, home):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ros"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    write_box(tmp_path / home / "meshes" / "palm.STL", 0.04)
    path = write_arm(tmp_path / "src/arm/urdf/arm.urdf", "package://hand/meshes/palm.STL")
    monkeypatch.chdir(path.parent)
    assert width(path.name) == pytest.approx(0.04)


def test_another_packages_mesh_of_that_name_is_not_taken(tmp_path):
    write_box(tmp_path / "arm/link.stl", 0.02)
    (tmp_path / "arm/package.xml").write_text("<package><name>arm</name></package>")
    path = write_arm(tmp_path / "arm/arm.urdf", "package://arm/link.stl", "package://hand/link.stl")
    with pytest.raises(InputError, match=r"package://hand/link\.stl is not found; .*ROS_PACKAGE_PATH"):
        Robot(path)
    write_box(tmp_path / "hand/link.stl", 0.06)
    assert width(path) == pytest.approx(0.06)


def test_a_log_moves_the_joints_that_it_has_and_those_that_mimic_them(tmp_path):
    write_box(tmp_path / "box.stl", 0.02)
    robot = Robot(write_arm(tmp_path / "arm.urdf", f"file://{tmp_path}/box.stl", "box.stl"))
    assert (robot.base, robot.joints) == ("base_link", ["x", "y", "pinch"])
    with pytest.warns(UserWarning, match="lacks x"):
        angles = robot.logged({"wheel": np.ones(2), "y": np.array([0.1, 0.2])})
    np.testing.assert_allclose(angles, [[0, 0.1, -0.1], [0, 0.2, -0.3]])
    with pytest.raises(InputError, match=r"\(wheel\) are not the robot's \(x, y, pinch\)"):
        robot.logged({"wheel": np.ones(2)})
