"""The pixels of a video that change on objects other than the robot."""

import numpy as np
from scipy.spatial import cKDTree

from pcloud.io.episodes import DRIVEN, FREE
from pcloud.io.rgbd import Video
from pcloud.video.scoring.viewpoints import world_points

VISIBLE = 16  # of 255, in any channel
NEIGHBOUR = 8  # a robot point covers the surface as far as its 8th neighbour,
COVER = (0.01, 0.1)  # within these limits in metres


def changed_pixels(video: Video) -> np.ndarray:
    """(T - 1, C, H, W) masks, for the frames after the first.

    A pixel's colour must differ visibly from the first frame's. It must show a free object in either of the
    two frames, and the robot in neither. Without `kinds`, the robot is what lies near its points or has no
    depth, and all else counts as free.
    """
    kinds = _guess_kinds(video) if video.kinds is None else video.kinds
    free, robot = kinds == FREE, kinds == DRIVEN
    differs = np.abs(video.colors[1:].astype(np.int16) - video.colors[0]).max(axis=-1) >= VISIBLE
    return differs & (free[1:] | free[0]) & ~(robot[1:] | robot[0])


def _guess_kinds(video: Video) -> np.ndarray:
    kinds = np.where(video.depths > 0, FREE, DRIVEN).astype(np.uint8)
    for frame, robot in enumerate(video.robot if video.robot.size else []):
        tree = cKDTree(robot)
        cover = np.clip(tree.query(robot, NEIGHBOUR + 1)[0][:, -1], *COVER)
        for camera, found in enumerate(kinds[frame]):
            seen = found == FREE
            points = world_points(video, frame, camera)[seen]
            distances, nearest = tree.query(points, distance_upper_bound=COVER[1])
            found[seen] = np.where(distances <= cover.take(nearest, mode="clip"), DRIVEN, FREE)
    return kinds
