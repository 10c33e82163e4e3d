"""Lift depth images into a cloud."""

from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.rgbd.calibration import as_intrinsics, as_poses, check_fit
from pcloud.io.rgbd.values import as_colors, as_metres, as_numbers


def unproject(depths: np.ndarray, intrinsics: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The (..., H, W, 3) points of (..., H, W) depths, in their precision. Each image has its own camera."""
    rows, columns = np.indices(depths.shape[-2:], depths.dtype)
    pixels = np.stack([columns, rows, np.ones_like(rows)], 2).reshape(-1, 3)
    rays = pixels @ (poses[..., :3, :3] @ np.linalg.inv(intrinsics)).mT.astype(depths.dtype)
    return rays.reshape(*depths.shape, 3) * depths[..., None] + poses[..., None, None, :3, 3].astype(
        depths.dtype
    )


def from_rgbd(
    depths: Any,
    intrinsics: Any,
    poses: Any = None,
    *,
    colors: Any = None,
    depth_unit: float | None = None,
    max_depth: float | None = None,
    cropped: bool = False,
) -> PointCloud:
    """A point in metres for each valid pixel, camera by camera and row by row.

    Cameras are OpenCV's: x right, y down, z ahead, and a pixel's centre has whole coordinates.
    The fields `camera`, `row` and `column` say where each point was seen.

    Args:
        depths: (H, W) along z; or for C cameras (C, H, W), or a list of images whose sizes may differ.
            0, negative, NaN, infinite and 65535 are invalid.
        intrinsics: (C, 3, 3), or one (3, 3) for all.
        poses: (C, 4, 4) from camera to world. One camera takes (4, 4), or None for its own frame.
        colors: an RGB or RGBA image for each depth image, as bytes or as floats in 0..1.
        depth_unit: the metres in one unit of depth. Integers need it; floats are metres without it.
        max_depth: in metres. Farther pixels are dropped.
        cropped: the principal point may be anywhere. Otherwise intrinsics for another size are refused.

    Raises:
        InputError: shapes disagree, a calibration is not one, or integer depths have no unit.
    """
    images, several = _depth_images(depths)
    count = len(images)
    intrinsics = as_intrinsics(intrinsics, count)
    if poses is None and count > 1:
        raise InputError(f"there are {count} depth images and no poses; give each its camera's pose")
    poses = as_poses(np.eye(4) if poses is None else poses)
    if poses.shape != (count, 4, 4) and (poses.ndim, count) != (2, 1):
        raise InputError(f"poses are {poses.shape}; give ({count}, 4, 4), one for each depth image")
    if colors is not None:
        colors = colors if several else [colors]
        if not hasattr(colors, "__len__") or len(colors) != count:
            raise InputError(f"colors do not match the {count} depth images; give a colour image for each")

    points = []
    shades = []
    pixels = []
    for camera, (image, pose) in enumerate(zip(images, poses.reshape(-1, 4, 4), strict=True)):
        if not cropped:
            check_fit(intrinsics[camera, None], image.shape)
        metres = as_metres(image, depth_unit, max_depth, np.float64)
        rows, columns = np.nonzero(metres)
        points.append(unproject(metres, intrinsics[camera], pose)[rows, columns])
        pixels.append(np.stack([np.full_like(rows, camera), rows, columns], dtype=np.int32))
        if colors is not None:
            seen = as_colors(colors[camera], image.shape)[rows, columns]
            shades.append(seen / (255 if seen.dtype == np.uint8 else 1))
    fields = dict(zip(("camera", "row", "column"), np.concatenate(pixels, 1), strict=True))
    return PointCloud(np.concatenate(points), np.concatenate(shades) if shades else None, fields=fields)


def _depth_images(depths: Any) -> tuple[list[np.ndarray], bool]:
    """An (H, W) array for each camera, and whether they came as a sequence."""
    if isinstance(depths, list | tuple) and depths and as_numbers("depths", depths[0]).ndim >= 2:
        images = [as_numbers("depths", image) for image in depths]
        several = True
    else:
        whole = as_numbers("depths", depths)
        several = whole.ndim > (3 if whole.shape[-1:] == (1,) else 2) and whole.size > 0
        images = list(whole) if several else [whole]
    images = [image[..., 0] if image.shape[2:] == (1,) else image for image in images]
    for image in images:
        if image.ndim != 2 or not image.size:
            raise InputError(f"a depth image is {image.shape}; give (height, width), or one for each camera")
    return images, several
