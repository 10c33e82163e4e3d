"""Videos in a file of episodes: each episode's group has a group `video`."""

import math
from pathlib import Path

import h5py

from pcloud.errors import InputError
from pcloud.io.episodes.episode import DRIVEN
from pcloud.io.episodes.hdf5 import PACKED, Hdf5Episodes
from pcloud.io.episodes.stored import DAMAGE, Episodes
from pcloud.io.rgbd.stored import Videos
from pcloud.io.rgbd.values import as_steps
from pcloud.io.rgbd.video import Video
from pcloud.limits import check_points

RECORD = "record them with pcloud simulate --cameras 2"


class Hdf5Videos(Videos):
    """The videos of all episodes of a file."""

    def __init__(self, episodes: Episodes) -> None:
        if not isinstance(episodes, Hdf5Episodes) or not has_videos(episodes.path):
            raise InputError(f"{episodes.path}: it holds particles and no videos; {RECORD} in another folder")
        super().__init__(episodes.path, episodes.names, [shape[0] for shape in episodes.shapes], episodes.dt)
        self._episodes = episodes

    def _read(self, index: int, frames: slice) -> Video:
        with self._episodes.error_context(self.names[index]):
            return read_video(self._episodes.group(self.names[index]), frames, self.dt)


def has_videos(path: Path) -> bool:
    """Whether a file is HDF5, and its first episode has a video."""
    if not path.is_file():
        return False
    try:
        with h5py.File(path, "r") as file:
            first = next((item for item in file.values() if isinstance(item, h5py.Group)), ())
            return "video" in first
    except DAMAGE:
        return False


def store_video(episode: h5py.Group, video: Video) -> None:
    """Add a video to an episode's group. The robot's points are its driven particles."""
    group = episode.create_group("video")
    depths, unit = as_steps(video.depths)
    for name, frames in {"color": video.colors, "depth": depths, "kind": video.kinds}.items():
        if frames is not None:
            group.create_dataset(name, data=frames, chunks=(1, *frames.shape[1:]), **PACKED)
    group["depth"].attrs["unit"] = unit
    group["intrinsics"] = video.intrinsics
    group.create_dataset("pose", data=video.poses, **PACKED)


def read_video(episode: h5py.Group, frames: slice, dt: float | None) -> Video:
    """Some frames of an episode's video."""
    group = episode["video"]
    depths = group["depth"]
    check_points(len(range(len(depths))[frames]) * math.prod(depths.shape[1:]))
    return Video(
        group["color"][frames],
        depths[frames],
        group["intrinsics"][()],
        group["pose"][frames],
        episode["position"][frames][:, episode["particle_type"][()] == DRIVEN],
        group["kind"][frames] if "kind" in group else None,
        dt,
        float(depths.attrs["unit"]),
        cropped=True,
    )
