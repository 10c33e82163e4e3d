"""CameraInfo messages."""

from typing import Any, NamedTuple

import numpy as np

from pcloud.errors import InputError
from pcloud.io.rgbd.calibration import as_intrinsics, check_fit

MODELS = ("plumb_bob", "rational_polynomial")


class Lens(NamedTuple):
    """How a topic's images come about."""

    intrinsics: np.ndarray  # (3, 3)
    distortion: np.ndarray  # (8,) in OpenCV's order
    size: tuple[int, int]  # height and width

    def rays(self) -> np.ndarray:
        """(H, W, 3) through the pixels of the undistorted image, to a depth of 1."""
        rows, columns = np.indices(self.size)
        return np.stack([columns, rows, np.ones(self.size)], 2) @ np.linalg.inv(self.intrinsics).T

    def sample(self, image: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The pixels that show (H, W, 3) points of the camera's frame, and 0 for those out of view."""
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion
        ahead = points[..., 2] > 0
        x, y = np.moveaxis(points[..., :2], 2, 0) / np.where(ahead, points[..., 2], 1)
        r2 = x * x + y * y
        radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
        bent = [
            x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
            y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
        ]
        pixels = np.rint(np.stack([*bent, np.ones_like(x)], 2) @ self.intrinsics[[1, 0]].T)
        seen = ahead & ((pixels >= 0) & (pixels < self.size)).all(2)
        found = np.zeros((*points.shape[:2], *image.shape[2:]), image.dtype)
        found[seen] = image[tuple(pixels[seen].astype(int).T)]
        return found


def decode_lens(info: Any, rectified: bool) -> Lens:
    """With its binning and its region of interest applied."""
    matrices = {name.lower(): values for name, values in vars(info).items()}  # capitals in ROS 1
    projection = matrices["p"].reshape(3, 4)[:, :3]
    matrix = projection if rectified and projection.any() else matrices["k"].reshape(3, 3)
    if not matrix.any():
        raise InputError(
            "the camera is not calibrated: its intrinsics are zero; calibrate it and record again"
        )
    distortion = np.zeros(8) if rectified else np.r_[matrices["d"], np.zeros(8)]
    if distortion.any() and (info.distortion_model not in MODELS or distortion[8:].any()):
        raise InputError(f"its {info.distortion_model} distortion is not read; record the rectified images")
    bins = np.array([info.binning_x or 1, info.binning_y or 1])
    intrinsics = as_intrinsics(matrix, 1)[0]
    check_fit(intrinsics[None], (info.height, info.width), "give the whole size and a region of interest")
    intrinsics[:2, 2] -= np.array([info.roi.x_offset, info.roi.y_offset]) + (bins - 1) / 2
    intrinsics[:2] /= bins[:, None]
    width, height = (
        np.array([info.roi.width or info.width, info.roi.height or info.height]) // bins
    ).tolist()
    return Lens(intrinsics, distortion[:8], (height, width))
