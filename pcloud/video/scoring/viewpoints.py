"""A camera path that leaves the recorded cameras, found from the images alone."""

import numpy as np
from scipy.spatial.transform import Rotation

from pcloud.io.rgbd import Video
from pcloud.io.rgbd.lifting import unproject

ANGLE = 45  # degrees
GRID = 32  # about so many rows of an image show what it looks at
STEEP = np.cos(np.radians(25))


def world_points(video: Video, frame: int, camera: int) -> np.ndarray:
    """(H, W, 3): what each pixel shows, or NaN where it has no depth."""
    depths = video.depths[frame, camera].astype(np.float64)
    return unproject(
        np.where(depths > 0, depths, np.nan), video.intrinsics[camera], video.poses[frame, camera]
    )


def orbit(video: Video, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """(steps, 4, 4) poses, and their (3, 3) intrinsics. The last frame must have some depth.

    The camera with the most depth circles by 45 degrees around what it looks at, in the direction that ends
    farther from all cameras. The axis is the normal of the main surface, such as a table. If the camera
    faces that surface, it would only roll, so then the axis is the camera's own vertical.
    """
    camera = int(np.count_nonzero(video.depths[-1], axis=(1, 2)).argmax())
    pose = video.poses[-1, camera]
    points = world_points(video, -1, camera)
    height, width = points.shape[:2]
    middle = points[height // 4 : height - height // 4, width // 4 : width - width // 4]
    target = np.nanmedian(middle if np.isfinite(middle).any() else points, axis=(0, 1))
    axis = _main_normal(points)
    if not axis.any() or abs(axis @ (pose[:3, 3] - target)) >= STEEP * np.linalg.norm(pose[:3, 3] - target):
        axis = pose[:3, 1]

    def path(degrees: float) -> np.ndarray:
        angles = np.radians(np.linspace(0, degrees, steps + 1)[1:, None])
        turns = np.tile(np.eye(4), (steps, 1, 1))
        turns[:, :3, :3] = Rotation.from_rotvec(angles * axis).as_matrix()
        turns[:, :3, 3] = target - turns[:, :3, :3] @ target
        return turns @ pose

    def clearance(poses: np.ndarray) -> float:
        return np.linalg.norm(video.poses[-1, :, :3, 3] - poses[-1, :3, 3], axis=1).min()

    return max(path(ANGLE), path(-ANGLE), key=clearance), video.intrinsics[camera]


def _main_normal(points: np.ndarray) -> np.ndarray:
    """The median of the normals of (H, W, 3) points, or zeros. Wide strides get past a sensor's noise."""
    stride = max(len(points) // GRID, 1)
    grid = points[::stride, ::stride]
    normals = np.cross(np.diff(grid, axis=0)[:, 1:], np.diff(grid, axis=1)[1:]).reshape(-1, 3)
    lengths = np.linalg.norm(normals, axis=1)
    if not (known := lengths > 0).any():
        return np.zeros(3)
    normal = np.median(normals[known] / lengths[known, None], axis=0)
    return normal / (np.linalg.norm(normal) or 1)
