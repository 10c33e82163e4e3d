"""The names in a folder of recordings, matched without regard to case."""

import os
from collections.abc import Collection
from pathlib import Path

from pcloud.errors import InputError
from pcloud.io.episodes.stored import naturally
from pcloud.io.rgbd.stored import file_error_context

CALIBRATION = "calibration.json"
COLOR = ("color", "colour", "rgb")
DEPTH = ("depth",)
KIND = ("kind", "kinds")
ROBOT = ("robot.csv", "robot.txt", "robot.npy")
POSES = ("poses.csv", "poses.txt", "poses.npy")
SPLIT_FOLDERS = {"train": ("train",), "valid": ("valid", "val", "validation"), "test": ("test",)}


def entries(folder: Path, *, folders: bool = False) -> list[Path]:
    """A folder's files or subfolders in natural order, without hidden ones and those that macOS adds."""
    with file_error_context(folder), os.scandir(folder) as found:
        names = [entry.name for entry in found if entry.is_dir() == folders]
    return [folder / name for name in sorted(names, key=naturally) if not name.startswith((".", "__MACOSX"))]


def named(paths: list[Path], names: Collection[str]) -> Path | None:
    """The one path that has any of these lower-case names, or None."""
    found = [path for path in paths if path.name.lower() in names]
    if len(found) > 1:
        raise InputError(f"{found[0].parent}: it has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def recordings(folder: Path) -> list[Path]:
    """The folder itself if it is a recording, or else those in it, with any that are incomplete."""
    if all(_signs(folder)):
        return [folder]
    signs = {path: _signs(path) for path in _subfolders(folder)}
    return [path for path, own in signs.items() if any(own)] if any(map(all, signs.values())) else []


def split_folders(folder: Path) -> dict[str, Path]:
    """The subfolder of each split, if any of them holds recordings. Empty ones do not count."""
    inside = _subfolders(folder)
    found = {
        split: [path for path in inside if path.name.lower() in names and _subfolders(path)]
        for split, names in SPLIT_FOLDERS.items()
    }
    if not any(recordings(path) for paths in found.values() for path in paths):
        return {}
    return {split: path for split, names in SPLIT_FOLDERS.items() if (path := named(found[split], names))}


def _subfolders(folder: Path) -> list[Path]:
    """Those that can be read: other data is searched too, and may lie beside a lost+found."""
    return [path for path in entries(folder, folders=True) if os.access(path, os.R_OK | os.X_OK)]


def _signs(folder: Path) -> tuple[bool, bool]:
    """Whether a folder has a recording's files, and whether it has a camera's folder."""
    parts = (part.name.lower() for camera in _subfolders(folder) for part in _subfolders(camera))
    return (
        any(file.name.lower() in (CALIBRATION, *ROBOT) for file in entries(folder)),
        any(part in COLOR + DEPTH for part in parts),
    )
