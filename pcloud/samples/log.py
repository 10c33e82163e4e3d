"""A gantry's rod pushes a box in MuJoCo, and ROS 2 bags record its joints and the box's pose."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from pcloud.core.terminal import track
from pcloud.errors import InputError
from pcloud.sim import SCENES, Scene

try:
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore
except ImportError as error:
    raise InputError("bags need rosbags: pip install rosbags, or pcloud's extra ros") from error

PUSHES = {"day1": 12, "day2": 3}
FRAMES = 24
STEP = 0.01  # metres in a frame
START = 1_800_000_000 * 10**9  # nanoseconds
TYPES = get_typestore(Stores.ROS2_HUMBLE)


def write_sample(folder: Path) -> None:
    """A bag for each push, with the robot's URDF, the box's mesh, and the scene to plan in."""
    scene = Scene(SCENES / "rod.xml", particles=256)
    shutil.copyfile(SCENES / "rod.xml", folder / "scene.xml")
    shutil.copyfile(Path(__file__).with_name("gantry.urdf"), folder / "gantry.urdf")
    box = scene.model.geom(scene.model.body("box").geomadr[0])
    trimesh.creation.box(2 * box.size).export(folder / "box.stl")
    days = [day for day, count in PUSHES.items() for _ in range(count)]
    for seed in track(range(len(days)), "Recording"):
        with Writer(
            folder / days[seed] / f"push{seed:02}", version=8, storage_plugin=StoragePlugin.MCAP
        ) as bag:
            joints = bag.add_connection("/joint_states", "sensor_msgs/msg/JointState", typestore=TYPES)
            poses = bag.add_connection("/box", "geometry_msgs/msg/PoseStamped", typestore=TYPES)
            for time in _push(scene, seed):
                for topic, message in zip((joints, poses), _messages(scene, time), strict=True):
                    bag.write(topic, time, TYPES.serialize_cdr(message, topic.msgtype))


def _push(scene: Scene, seed: int) -> Iterator[int]:
    """Lower the rod on any side of the box, and push through it off-centre. Yields each frame's time."""
    random = np.random.default_rng(seed)
    scene.reset(seed)
    angle = random.uniform(0, 2 * np.pi)
    ahead = np.array([np.cos(angle), np.sin(angle), 0])
    start = scene.data.body("box").xpos - 0.09 * ahead + random.uniform(-0.02, 0.02, 3)
    across = (start - scene.data.body("rod").xpos) * [1, 1, 0]
    for shift in [across / 8] * 8 + [(0, 0, -0.015)] * 3:
        scene.move(shift)
    for frame in range(FRAMES):
        scene.move(STEP * ahead)
        yield START + round(1e9 * frame * scene.dt)


def _messages(scene: Scene, time: int) -> tuple[Any, Any]:
    def new(kind: str, *fields: Any) -> Any:
        return TYPES.types[kind.replace("/", "/msg/")](*fields)

    header = new("std_msgs/Header", new("builtin_interfaces/Time", *divmod(time, 10**9)), "table")
    none = np.empty(0)
    joints = new("sensor_msgs/JointState", header, [*"xyz"], scene.data.body("rod").xpos.copy(), none, none)
    box = scene.data.body("box")
    place = new("geometry_msgs/Point", *box.xpos)
    turn = new("geometry_msgs/Quaternion", *np.roll(box.xquat, -1))
    return joints, new("geometry_msgs/PoseStamped", header, new("geometry_msgs/Pose", place, turn))
