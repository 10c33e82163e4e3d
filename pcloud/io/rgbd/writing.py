"""Write a video as a folder of images."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcloud.errors import InputError
from pcloud.io.atomic import new_folder
from pcloud.io.paths import expanded
from pcloud.io.rgbd.calibration_file import VERSION
from pcloud.io.rgbd.layout import CALIBRATION, COLOR, DEPTH, KIND, POSES, ROBOT
from pcloud.io.rgbd.values import as_steps
from pcloud.io.rgbd.video import Video


def write_video(folder: str | os.PathLike[str], video: Video) -> None:
    """Write a recording that `open_videos` reads, into a new or empty folder.

    Depths are rounded to 16 bits of 0.1 mm, or of more beyond 6.5 m, and the robot's points to float32.

    Raises:
        InputError: the folder holds something, or cannot be written.
    """
    folder = expanded(folder).resolve()
    if not len(video):
        raise InputError(f"{folder}: the video has no frames to write; give at least one")
    with new_folder(folder) as draft:
        _fill(draft, video)


def _fill(folder: Path, video: Video) -> None:
    depths, unit = as_steps(video.depths)
    cameras: dict[str, dict[str, Any]] = {}
    for camera, intrinsics in enumerate(video.intrinsics):
        home = folder / f"camera{camera}"
        poses = video.poses[:, camera]
        for name, images in ((COLOR[0], video.colors), (DEPTH[0], depths), (KIND[0], video.kinds)):
            if images is not None:
                (home / name).mkdir(parents=True)
                for frame, image in enumerate(images[:, camera]):
                    Image.fromarray(image).save(home / name / f"{frame:06d}.png")
        entry = {"width": depths.shape[3], "height": depths.shape[2], "intrinsics": intrinsics.tolist()}
        if (poses == poses[0]).all():
            entry["pose"] = poses[0].tolist()
        else:
            _write_table(home / POSES[0], [f"m{row}{column}" for row, column in np.ndindex(4, 4)], poses)
        cameras[home.name] = entry
    facts = {"format_version": VERSION, "depth_unit": unit, "dt": video.dt and float(video.dt)}
    if points := video.robot.shape[1]:
        names = [f"{axis}{point}" for point in range(points) for axis in "xyz"]
        _write_table(folder / ROBOT[0], names, video.robot.astype(np.float32))
    else:
        facts["robot"] = False
    text = json.dumps(facts | {"cameras": cameras}, indent=2)
    rows_on_one_line = re.sub(r"\[\s+([^\[\]]+?)\s+\]", lambda row: f"[{' '.join(row[1].split())}]", text)
    (folder / CALIBRATION).write_text(rows_on_one_line + "\n")


def _write_table(path: Path, names: list[str], frames: np.ndarray) -> None:
    rows = [names, *(map(str, frame.ravel()) for frame in frames)]
    path.write_text("".join(",".join(row) + "\n" for row in rows))
