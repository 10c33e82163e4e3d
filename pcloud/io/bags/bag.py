"""A robot's log: its clouds, joints, poses and images, matched by their timestamps."""

import os
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud
from pcloud.errors import InputError, check_count, error_context
from pcloud.io.bags.clouds import CLOUDS, decode_cloud, move_cloud
from pcloud.io.bags.images import Camera, Stream
from pcloud.io.bags.messages import Messages, Topic
from pcloud.io.bags.series import in_order, interpolate, nearest
from pcloud.io.bags.takes import Matched, Take, sensor_clock, unbroken
from pcloud.io.bags.transforms import Transforms
from pcloud.io.paths import BAGS, expanded, is_bag
from pcloud.io.rgbd.values import check_positive

JOINTS = ("JointState",)
USUAL_JOINTS = "/joint_states"
AT_REST = 0.01  # the most that an entry of a pose changes: in metres, or about radians
SHORTEST = 4  # frames of a take: a history of three, and one to predict


class Kinematics(Protocol):
    """What a bag needs of a `pcloud.sim.Robot`."""

    @property
    def base(self) -> str: ...

    def logged(self, angles: Mapping[str, np.ndarray]) -> np.ndarray: ...

    def positions(self, angles: ArrayLike) -> np.ndarray: ...

    def covers(self, points: ArrayLike, angles: ArrayLike) -> np.ndarray: ...


class Bag:
    """An open bag, to be closed or used as a context. Times are in seconds from its start.

    Attributes:
        topics: the type and the count of each topic's messages.
        duration: from the first recorded message to the last.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with error_context(path):
            self._messages = Messages(path)
        self.topics: dict[str, Topic] = self._messages.topics
        self.duration = self._messages.duration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the files."""
        self._messages.close()

    @cached_property
    def _transforms(self) -> Transforms:
        return Transforms(self._messages)

    @property
    def frames(self) -> list[str]:
        """The frames of tf, and the topics of poses."""
        with error_context(self.path):
            return self._transforms.frames

    def cloud(self, topic: str | None = None, index: int = 0, frame: str | None = None) -> PointCloud:
        """One PointCloud2, by default the first. A negative `index` counts from the topic's end.

        It comes in its own frame, or through tf in `frame`.
        """
        with error_context(self.path):
            topic = self._first_clouds() if topic is None else self._messages.find(topic, CLOUDS)
            count = self.topics[topic].messages
            if not (hasattr(index, "__index__") and -count <= index < count):
                raise InputError(f"index is {index!r}, but {topic} has {count} messages; count from 0")
            message, time = self._messages.nth(topic, index % count)
            cloud = decode_cloud(message)
            if not len(cloud):
                raise InputError(f"message {index} of {topic} holds no points; choose another index")
            if frame is not None:
                move_cloud(cloud, self._sensor_pose(message.header.frame_id, frame, time))
        cloud.source = self.path.resolve()
        return cloud

    def poses(self, frame: str, world: str, times: ArrayLike) -> np.ndarray:
        """(T, 4, 4) from a frame of tf, or a topic of poses, to `world`. NaN where the bag does not say."""
        with error_context(self.path):
            return self._transforms.poses(frame, world, np.asarray(times, float).ravel())

    def joints(self, times: ArrayLike, topics: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """(T,) angles by joint, from /joint_states or the only such topic. NaN where the bag does not say."""
        samples = defaultdict(list)
        with error_context(self.path):
            for _, recorded, message in self._messages.read(self._joint_topics(topics)):
                time = self._messages.time(message.header, recorded)
                for name, angle in zip(message.name, message.position, strict=False):  # it may give none
                    if np.isfinite(angle):
                        samples[name].append((time, angle))
        at = np.asarray(times, float).ravel()
        series = {name: in_order(own) for name, own in samples.items()}
        return {
            name: interpolate(stamps, np.unwrap(angles, axis=0), at)[:, 0]
            for name, (stamps, angles) in series.items()
        }

    def takes(
        self,
        dt: float = 0.1,
        *,
        world: str | None = None,
        robot: Kinematics | None = None,
        joints: Sequence[str] = (),
        objects: Sequence[str] = (),
        clouds: Sequence[str] = (),
        cameras: Sequence[Camera] = (),
        frames: int | None = None,
    ) -> list[Take]:
        """Cut the bag into frames `dt` apart. Where something is missing, it warns and starts a new take.

        The first of the cameras, clouds or moving objects sets the frames' times. Other sensors give their
        nearest message, if it is within half a frame. Joints and poses are interpolated.

        Args:
            dt: the seconds between frames.
            world: the frame that everything is given in; by default the robot's base.
            robot: a `pcloud.sim.Robot`.
            joints: its JointState topics, if not the usual one.
            objects: frames of tf, or topics of poses.
            clouds: PointCloud2 topics.
            cameras: each one's topics.
            frames: the most that a take has.

        Raises:
            InputError: a topic or frame is missing, or they are never all known at once.
        """
        check_positive("dt", dt, "the seconds between frames")
        if frames is not None:
            check_count("frames", frames, 2 * SHORTEST)
        if not (world := world or (robot.base if robot else None)):
            raise InputError(f"name the world's frame; {self.path} has {', '.join(self.frames) or 'none'}")
        with error_context(self.path):
            streams = [
                Stream(self._messages, *pair)
                for camera in (Camera(*topics) for topics in cameras)
                for pair in ((camera.depth, camera.depth_info), (camera.color, camera.color_info))
            ]
            topics = [stream.topic for stream in streams]
            topics += [self._messages.find(name, CLOUDS) for name in _listed(clouds)]
            if topics:
                times = sensor_clock(self._messages.times(topics[0]), dt, topics[0])
            else:
                times = self._pose_clock(_listed(objects), world, dt)
            sensors = [self._match(topic, world, times, dt) for topic in topics]
        for sensor, stream in zip(sensors, streams, strict=False):
            sensor.stream = stream
        poses = {name: self.poses(name, world, times) for name in _listed(objects)}
        needed = poses | {sensor.topic: sensor.poses for sensor in sensors}
        if robot:
            logged = self.joints(times, joints)
            with error_context(self.path):
                angles = needed["the joints"] = robot.logged(logged)
            bases = needed[robot.base] = self.poses(robot.base, world, times)

        takes = []
        for run in self._runs(times, needed, dt, frames):
            points = np.empty((len(times[run]), 0, 3))
            on_robot = None
            if robot:
                on_robot = partial(_on_robot, robot, angles[run], bases[run])
                points = robot.positions(angles[run]) @ bases[run, :3, :3].mT + bases[run, None, :3, 3]
            own = {name: values[run] for name, values in poses.items()}
            matched = [sensor[run] for sensor in sensors]
            images, scans = matched[: len(streams)], matched[len(streams) :]
            takes.append(
                Take(times[run], dt, points, own, self.path, self._messages, scans, images, on_robot)
            )
        return takes

    def _sensor_pose(self, sensor: str, world: str, time: float) -> np.ndarray:
        """A latched cloud is older than all of tf, which still serves if it shows the sensor at rest."""
        (pose,) = self._transforms.poses(sensor, world, np.array([time]))
        if np.isfinite(pose).all():
            return pose
        lack = f"tf does not say where {sensor} is in {world} at {time:.2f} s, when the cloud was taken"
        if span := self._transforms.span(sensor, world):
            lack += f"; it runs from {span[0]:.2f} to {span[1]:.2f} s"
            poses = self._transforms.poses(sensor, world, np.linspace(*span))
            if np.ptp(poses, axis=0).max() < AT_REST:
                warnings.warn(f"{self.path}: {lack}. Nothing moves then, so that pose is taken", stacklevel=3)
                return poses[np.abs(np.linspace(*span) - time).argmin()]
        raise InputError(f"{lack}. Choose another index, or leave out the frame")

    def _pose_clock(self, objects: list[str], world: str, dt: float) -> np.ndarray:
        """By the stamps of the objects that move, which need not be those of the recording."""
        spans = [span for name in objects if (span := self._transforms.span(name, world))]
        first, last = spans[0] if spans else (0, self.duration)
        return first + dt * np.arange(max(1, int((last - first) / dt + 1e-6) + 1))

    def _first_clouds(self) -> str:
        topics = self._messages.of_type(CLOUDS)
        if not topics:
            raise InputError("it holds no PointCloud2; pcloud info lists its topics")
        first, _, _ = next(self._messages.read(topics))
        if others := [topic for topic in topics if topic != first]:
            warnings.warn(f"{self.path}: reading {first}; it also has {', '.join(others)}", stacklevel=3)
        return first

    def _joint_topics(self, names: Sequence[str]) -> list[str]:
        known = self._messages.of_type(JOINTS)
        if not names and len(known) == 1:
            return known
        return [self._messages.find(name, JOINTS) for name in _listed(names) or [USUAL_JOINTS]]

    def _match(self, topic: str, world: str, times: np.ndarray, dt: float) -> Matched:
        stamps = self._messages.times(topic)
        rows = nearest(stamps, times)
        poses = self._transforms.poses(self._messages.nth(topic, 0)[0].header.frame_id, world, stamps[rows])
        poses[abs(stamps[rows] - times) > dt / 2] = np.nan
        return Matched(topic, rows, poses)

    def _runs(
        self, times: np.ndarray, needed: dict[str, np.ndarray], dt: float, most: int | None
    ) -> list[slice]:
        known = {name: np.isfinite(values).reshape(len(times), -1).all(1) for name, values in needed.items()}
        runs = unbroken(times, np.all([np.ones(len(times), bool), *known.values()], 0), dt, SHORTEST, most)
        lacking = ", ".join(f"{name} in {(~own).sum()}" for name, own in known.items() if not own.all())
        cause = f" (missing: {lacking})" if lacking else ""
        if not runs:
            raise InputError(
                f"{self.path}: no {SHORTEST} of its {len(times)} frames in a row are complete{cause}; "
                "check that it is long enough, and that all topics are stamped by one clock"
            )
        if lost := len(times) - sum(run.stop - run.start for run in runs):
            warnings.warn(f"{self.path}: {lost} of {len(times)} frames are left out{cause}", stacklevel=3)
        return runs


def open_bag(path: str | os.PathLike[str]) -> Bag:
    """Open a ROS 1 `.bag`, a ROS 2 bag's folder, or one `.mcap` or `.db3` file.

    Raises:
        InputError: it is none of those, or is damaged.
    """
    path = expanded(path)
    if not path.exists():
        raise InputError(f"{path}: No such file or folder; check the path")
    if not is_bag(path):
        raise InputError(f"{path}: this is no bag; name a ROS 2 bag's folder, or one of {', '.join(BAGS)}")
    return Bag(path)


def _on_robot(
    robot: Kinematics, angles: np.ndarray, bases: np.ndarray, points: np.ndarray, frame: int
) -> np.ndarray:
    return robot.covers((points - bases[frame, :3, 3]) @ bases[frame, :3, :3], angles[frame])


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
