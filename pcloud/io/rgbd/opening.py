"""Find the videos at a path: in files of episodes, or in folders of images."""

import os

from pcloud.errors import InputError, check_choice
from pcloud.io.episodes import SPLITS, episode_files, open_episodes
from pcloud.io.paths import expanded
from pcloud.io.rgbd.folder import FolderVideos
from pcloud.io.rgbd.hdf5 import RECORD, Hdf5Videos, has_videos
from pcloud.io.rgbd.layout import CALIBRATION, recordings, split_folders
from pcloud.io.rgbd.stored import Videos
from pcloud.progress import Track, silent


def open_videos(path: str | os.PathLike[str], split: str = "train", *, track: Track = silent) -> Videos:
    """Open a split of a folder. One file, or recordings without splits, open under any. No image is read yet.

    Raises:
        InputError: there are no videos, or a recording is incomplete or disagrees with itself.
    """
    check_choice("split", split, SPLITS)
    path = expanded(path)
    if not path.is_dir():
        return Hdf5Videos(open_episodes(path))
    if has_videos(path / f"{split}.h5"):
        return Hdf5Videos(open_episodes(path, split))
    splits = split_folders(path)
    folder = splits.get(split) if splits else path
    if folder and (found := recordings(folder)):
        return FolderVideos(folder, found, track)
    if split in episode_files(path) or (path / f"{split}.h5").exists():
        return Hdf5Videos(open_episodes(path, split))  # which says what is wrong with the file
    if split not in splits and (others := video_splits(path)):
        raise InputError(f"{path}: there are no videos of the split {split}; choose {' or '.join(others)}")
    raise InputError(
        f"{folder}: there are no videos; {RECORD}, "
        f"or give each recording a folder with {CALIBRATION}, robot.csv, CAMERA/color and CAMERA/depth"
    )


def video_splits(path: str | os.PathLike[str]) -> list[str]:
    """The splits at a path that hold videos: none for other data, and `train` for videos without splits."""
    path = expanded(path)
    if not path.is_dir():
        return [path.stem if path.stem in SPLITS else "train"] if has_videos(path) else []
    folders = [*split_folders(path)] or (["train"] if recordings(path) else [])
    return [split for split in SPLITS if split in folders or has_videos(path / f"{split}.h5")]
