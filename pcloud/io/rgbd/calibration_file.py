"""A recording's `calibration.json`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcloud.errors import InputError, check_count
from pcloud.io.episodes.stored import naturally
from pcloud.io.rgbd.calibration import as_intrinsics, as_poses
from pcloud.io.rgbd.stored import file_error_context
from pcloud.io.rgbd.values import as_numbers, check_depth_unit, check_positive

VERSION = 1
NEEDED = {
    "depth_unit": "the metres in one unit of depth, such as 0.001 for millimetres",
    "dt": "the seconds between frames",
    "cameras": "each camera's intrinsics and pose, under the name of its folder",
}
NEEDED_OF_CAMERAS = {"intrinsics": "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]] in pixels"}


class Camera(NamedTuple):
    """One camera's entry."""

    intrinsics: np.ndarray  # (3, 3)
    pose: np.ndarray | None  # (4, 4), unless the camera moves
    size: tuple[int, ...] | None  # the height and width that the intrinsics are for


class Calibration(NamedTuple):
    """The whole file."""

    depth_unit: float
    dt: float | None
    cameras: dict[str, Camera]  # in the order of their names, since tools reorder JSON's keys
    max_depth: float | None
    robot: bool


def read_calibration(path: Path) -> Calibration:
    """Unknown keys are refused: a misspelt one, or a lens's distortion, must not be passed over."""
    with file_error_context(path):
        content = path.read_bytes()
        try:
            facts = json.loads(content, object_pairs_hook=_distinct)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"it is not JSON ({error}); mend it") from error
        version = facts.get("format_version", VERSION) if isinstance(facts, dict) else VERSION
        check_count("format_version", version)
        if version > VERSION:
            raise InputError(f"it is in format {version}, and this pcloud reads {VERSION}; update pcloud")
        _check_keys(facts, NEEDED, ("max_depth", "robot", "format_version"))
        check_depth_unit(facts["depth_unit"])
        check_positive("dt", facts["dt"], NEEDED["dt"])
        check_positive("max_depth", facts.get("max_depth"), "the farthest depth to keep, in metres")
        if facts["depth_unit"] is None:
            raise InputError(f"depth_unit is null; give {NEEDED['depth_unit']}")
        if not isinstance(facts["cameras"], dict) or not facts["cameras"]:
            raise InputError(f'cameras is not like {{"left": {{...}}}}; give {NEEDED["cameras"]}')
        if not isinstance(robot := facts.get("robot", True), bool):
            raise InputError(f"robot is {robot!r}; leave it out, or give false if there is no robot")
        cameras = {
            name: _camera(name, facts["cameras"][name]) for name in sorted(facts["cameras"], key=naturally)
        }
        return Calibration(facts["depth_unit"], facts["dt"], cameras, facts.get("max_depth"), robot)


def _camera(name: str, entry: Any) -> Camera:
    with file_error_context(f"camera {name}"):
        _check_keys(entry, NEEDED_OF_CAMERAS, ("pose", "width", "height"))
        intrinsics = as_intrinsics(_matrix("intrinsics", entry["intrinsics"], 3), 1)[0]
        pose = None if entry.get("pose") is None else as_poses(_matrix("pose", entry["pose"], 4), "pose")
        if "width" not in entry and "height" not in entry:
            return Camera(intrinsics, pose, None)
        for side in ("height", "width"):
            check_count(side, entry.get(side))
        return Camera(intrinsics, pose, (entry["height"], entry["width"]))


def _matrix(name: str, values: Any, width: int) -> np.ndarray:
    """A list of rows, or all their numbers in one list."""
    numbers = as_numbers(name, values)
    if numbers.size not in (3 * width, width * width) or numbers.shape[1:] not in ((), (width,)):
        raise InputError(f"{name} has the shape {numbers.shape}; give a {width} x {width} matrix, row by row")
    return numbers.reshape(-1, width)


def _check_keys(found: Any, needed: dict[str, str], optional: tuple[str, ...]) -> None:
    if not isinstance(found, dict):
        raise InputError(f"it is not a JSON object; give one with {', '.join(needed)}")
    for key, meaning in needed.items():
        if key not in found:
            raise InputError(f"{key} is missing; give {meaning}")
    if unknown := [key for key in found if key not in (*needed, *optional)]:
        raise InputError(f"the key {unknown[0]!r} is unknown; use only {', '.join((*needed, *optional))}")


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"the key {twice[0]!r} stands twice; remove or rename one")
    return dict(pairs)
