"""Stretches of a bag in which all that is asked for is known, at one rate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError, error_context
from pcloud.io.bags.clouds import decode_cloud, move_cloud
from pcloud.io.bags.images import Stream
from pcloud.io.bags.messages import Messages
from pcloud.io.rgbd.video import Video
from pcloud.progress import Track, silent

RATE_SLACK = 0.05  # how far a sensor's usual step may be from dt, as a share
STEP_SLACK = 0.25  # and any one step within a take
FAR = 100.0  # metres: a pixel without depth takes the colour that lies this far along its ray


@dataclass
class Matched:
    """A sensor's messages for some frames."""

    topic: str
    rows: np.ndarray  # (T,) their numbers in the topic
    poses: np.ndarray  # (T, 4, 4) from the sensor to the world, when each was taken
    stream: Stream | None = None  # if they are images

    def __getitem__(self, frames: slice) -> "Matched":
        return Matched(self.topic, self.rows[frames], self.poses[frames], self.stream)


@dataclass
class Take:
    """T frames of a bag, in one world frame. Clouds and images are read when asked for, from the open bag.

    Attributes:
        times: (T,) seconds from the bag's start.
        dt: the seconds between frames.
        robot: (T, D, 3) the robot's points; D is 0 without a robot.
        poses: (T, 4, 4) for each of the objects, from its own frame to the world.
    """

    times: np.ndarray
    dt: float
    robot: np.ndarray
    poses: dict[str, np.ndarray]
    _path: Path
    _messages: Messages
    _clouds: list[Matched]
    _images: list[Matched]  # each camera's depths, and then its colours
    _on_robot: Callable[[np.ndarray, int], np.ndarray] | None = None  # of some points in a frame

    def __len__(self) -> int:
        return len(self.times)

    def clouds(self, track: Track = silent) -> Iterator[np.ndarray]:
        """The (n, 3) finite points of each frame, from all the topics of clouds, without the robot's own."""
        if not self._clouds:
            raise InputError("the take has no clouds; name their topics as clouds=")
        for frame in track(range(len(self)), "clouds"):
            clouds = [self._cloud(sensor, frame) for sensor in self._clouds]
            points = np.concatenate([cloud.points[cloud.finite] for cloud in clouds])
            yield points[~self._on_robot(points, frame)] if self._on_robot else points

    def video(self, track: Track = silent) -> Video:
        """The cameras' depths without distortion, and their colours as seen from the depth sensors."""
        streams = [sensor.stream for sensor in self._images[::2] if sensor.stream]
        if not streams:
            raise InputError("the take has no images; name their topics as cameras=")
        with error_context(self._path):
            if len({stream.lens.size for stream in streams}) > 1:
                raise InputError("the cameras' depth images differ in size; make a video of each")
            shape = len(self), len(streams), *streams[0].lens.size
            depths = np.empty(shape, np.float32)
            colors = np.empty((*shape, 3), np.uint8)
            for frame in track(range(len(self)), "images"):
                for camera, pair in enumerate(zip(self._images[::2], self._images[1::2], strict=True)):
                    depths[frame, camera], colors[frame, camera] = _registered(*pair, frame)
            if (seen := depths[0][depths[0] > 0]).size and np.median(seen) > FAR:
                raise InputError(
                    f"the median depth is {np.median(seen):.0f} m; 32FC1 must be in metres, not millimetres"
                )
        intrinsics = np.stack([stream.lens.intrinsics for stream in streams])
        poses = np.stack([sensor.poses for sensor in self._images[::2]], 1)
        return Video(colors, depths, intrinsics, poses, self.robot, dt=self.dt, cropped=True)

    def _cloud(self, sensor: Matched, frame: int) -> PointCloud:
        with error_context(f"{self._path}: {sensor.topic}"):
            cloud = decode_cloud(self._messages.nth(sensor.topic, sensor.rows[frame])[0])
        move_cloud(cloud, sensor.poses[frame])
        return cloud


def sensor_clock(stamps: np.ndarray, dt: float, topic: str) -> np.ndarray:
    """Some of a sensor's stamps, each the nearest to `dt` after the last, so that its rate may drift."""
    stamps = np.unique(stamps)
    rows = [0]
    while (goal := stamps[rows[-1]] + dt) < stamps[-1] + STEP_SLACK * dt:
        after = min(int(np.searchsorted(stamps, goal)), len(stamps) - 1)
        earlier = after - 1 > rows[-1] and abs(stamps[after - 1] - goal) < min(
            abs(stamps[after] - goal), dt / 2
        )
        rows.append(after - 1 if earlier else after)
    times = stamps[rows]
    if len(times) > 2 and abs(np.median(np.diff(times)) / dt - 1) > RATE_SLACK:
        period = np.median(np.diff(stamps))
        raise InputError(
            f"{topic} has a message every {period:.3g} s, which gives no frames {dt:g} s apart; "
            f"choose a multiple of that for dt, such as {max(round(dt / period), 1) * period:.3g}"
        )
    return times


def unbroken(times: np.ndarray, known: np.ndarray, dt: float, least: int, most: int | None) -> list[slice]:
    """The runs of known frames that lie about `dt` apart. A long one is cut into equal parts."""
    joined = known[1:] & known[:-1] & (abs(np.diff(times) / dt - 1) < STEP_SLACK)
    runs = [run for run in np.split(np.arange(len(times)), np.flatnonzero(~joined) + 1) if len(run) >= least]
    parts = [part for run in runs for part in np.array_split(run, -(-len(run) // (most or len(run))))]
    return [slice(part[0], part[-1] + 1) for part in parts]


def _registered(depth: Matched, color: Matched, frame: int) -> tuple[np.ndarray, np.ndarray]:
    assert depth.stream and color.stream
    rays = depth.stream.lens.rays()
    metres = depth.stream.lens.sample(depth.stream.image(depth.rows[frame], depth=True), rays)
    between = np.linalg.solve(color.poses[frame], depth.poses[frame])
    points = rays * np.where(metres > 0, metres, FAR)[..., None] @ between[:3, :3].T + between[:3, 3]
    return metres, color.stream.lens.sample(color.stream.image(color.rows[frame], depth=False), points)
