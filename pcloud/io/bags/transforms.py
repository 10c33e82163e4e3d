"""The tree of frames that tf describes, with each topic of poses as one more frame."""

import warnings
from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from pcloud.errors import InputError
from pcloud.io.bags.messages import Messages
from pcloud.io.bags.series import LONGEST_GAP, in_order, interpolate

POSES = ("PoseStamped", "PoseWithCovarianceStamped", "Odometry", "TransformStamped")


class Transforms:
    """Names go without their first slash, as in tf2. A pose that is not finite counts as missing."""

    def __init__(self, messages: Messages) -> None:
        self._samples: dict[str, dict[str, list[tuple[float, ...]]]] = defaultdict(lambda: defaultdict(list))
        self._links: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._static: set[str] = set()
        trees = messages.of_type(["TFMessage"])
        for topic, recorded, message in messages.read([*trees, *messages.of_type(POSES)]):
            for part in message.transforms if topic in trees else [message]:
                child = part.child_frame_id if topic in trees else topic
                samples = self._samples[child.lstrip("/")][part.header.frame_id.lstrip("/")]
                numbers = _numbers(part)
                if np.isfinite(numbers).all() and any(numbers[3:]):
                    if topic.endswith("tf_static"):
                        samples.clear()  # the last word holds for all times
                        self._static.add(child.lstrip("/"))
                    samples.append((messages.time(part.header, recorded), *numbers))

    @property
    def frames(self) -> list[str]:
        """All of them, by name."""
        return sorted({*self._samples, *(parent for own in self._samples.values() for parent in own)})

    def poses(self, frame: str, world: str, times: np.ndarray) -> np.ndarray:
        """(T, 4, 4) from `frame` to `world`, and NaN when a link between them is unknown."""
        up, down = (self._chain(names, times) for names in self._ways(frame, world))
        known = np.isfinite(up + down).all((1, 2))
        poses = np.full_like(up, np.nan)
        poses[known] = np.linalg.solve(down[known], up[known])
        return poses

    def span(self, frame: str, world: str) -> tuple[float, float] | None:
        """From when to when all the changing links between two frames have samples; None if none changes."""
        ranges = []
        for child in chain(*self._ways(frame, world)):
            (samples,) = self._samples[child].values()
            if len({sample[1:] for sample in samples}) > 1:
                ranges.append((min(samples)[0], max(samples)[0]))
        return (max(first for first, _ in ranges), min(last for _, last in ranges)) if ranges else None

    def _ways(self, frame: str, world: str) -> tuple[list[str], list[str]]:
        """The links up from each, to the first frame that they share."""
        ours, theirs = self._ancestry(frame.lstrip("/")), self._ancestry(world.lstrip("/"))
        shared = next((name for name in ours if name in theirs), None)
        if shared is None:
            raise InputError(
                f"tf does not lead from {frame} to {world}; its frames are {', '.join(self.frames) or 'none'}"
            )
        return ours[: ours.index(shared)], theirs[: theirs.index(shared)]

    def _ancestry(self, frame: str) -> list[str]:
        """It ends at a root, or at a frame that has no one way up."""
        names = [frame]
        while len(parents := [*self._samples.get(names[-1], ())]) == 1 and parents[0] not in names:
            names += parents
        if len(parents) > 1 and len(names) == 1:
            raise InputError(
                f"the frame {frame} has several parents ({', '.join(parents)}); record it in one"
            )
        return names

    def _chain(self, children: list[str], times: np.ndarray) -> np.ndarray:
        poses = np.tile(np.eye(4), (len(times), 1, 1))
        for child in children:
            poses = self._link(child, times) @ poses
        return poses

    def _link(self, child: str, times: np.ndarray) -> np.ndarray:
        poses = np.full((len(times), 4, 4), np.nan)
        (samples,) = self._samples[child].values()
        if not samples:
            return poses
        if child not in self._links:
            self._links[child] = in_order(samples)
            values = self._links[child][1]
            # A quaternion and its negative are one rotation, and halfway between them is none.
            flips = np.einsum("sc,sc->s", values[1:, 3:], values[:-1, 3:]) < 0
            values[1:, 3:] *= np.where(flips.cumsum() % 2, -1, 1)[:, None]
        values = interpolate(*self._links[child], times)
        last = self._links[child][0][-1]
        if child not in self._static and np.isfinite(values[times > last + LONGEST_GAP]).any():
            warnings.warn(f"{child} is last seen at {last:.1f} s, and is taken to stay there", stacklevel=2)
        if (known := np.isfinite(values[:, 0])).any():
            poses[known] = np.eye(4)
            poses[known, :3, :3] = Rotation.from_quat(values[known, 3:]).as_matrix()
            poses[known, :3, 3] = values[known, :3]
        return poses


def _numbers(message: Any) -> tuple[float, ...]:
    """The place, and the quaternion with w last."""
    if hasattr(message, "transform"):
        place, turn = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)
        place, turn = pose.position, pose.orientation
    return place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w
