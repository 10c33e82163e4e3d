"""Check that matrices are the intrinsics and the poses of cameras."""

from typing import Any

import numpy as np

from pcloud.errors import InputError
from pcloud.io.rgbd.values import as_numbers

ROUNDING = 1e-6
SLACK = 0.02  # of a rotation's orthogonality, which two decimals keep
RESIZED = 1.4  # no lens sits so far off its sensor's middle
SMALLEST = 32  # pixels a side of a real camera's images
LAST_ROW = np.array([0, 0, 0, 1.0])


def as_intrinsics(values: Any, cameras: int) -> np.ndarray:
    """(cameras, 3, 3) float64, of as many pinhole matrices or of one for all.

    Raises:
        InputError: a matrix is transposed, or no camera's.
    """
    matrices = as_numbers("intrinsics", values).astype(np.float64)
    if matrices.shape not in ((3, 3), (cameras, 3, 3)):
        raise InputError(
            f"intrinsics are {matrices.shape}; give ({cameras}, 3, 3), or one (3, 3) for all cameras"
        )
    if not (sound := _pinhole(matrices)).all():
        name, matrix = _first("intrinsics", matrices, ~sound)
        if _pinhole(matrix.T):
            raise InputError(f"{name} looks transposed: cx and cy are in its last row; transpose it")
        raise InputError(
            f"{name} is {matrix.tolist()}; give [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0"
        )
    return np.broadcast_to(matrices, (cameras, 3, 3)).copy()


def check_fit(intrinsics: np.ndarray, size: tuple[int, ...], remedy: str = "pass cropped=True") -> None:
    """Refuse (C, 3, 3) intrinsics whose principal point is the middle of the same image at another scale."""
    for matrix in intrinsics:
        meant = 2 * matrix[[1, 0], 2] + 1
        down, across = meant / size
        if meant.min() >= SMALLEST and abs(down / across - 1) < 0.15 and not 1 / RESIZED < across < RESIZED:
            raise InputError(
                f"the intrinsics are for images of about {meant[1]:.0f} x {meant[0]:.0f}, but these are "
                f"{size[1]} x {size[0]}; scale fx, fy, cx and cy with the images, or if those were cropped, "
                f"{remedy}"
            )


def as_poses(values: Any, name: str = "poses") -> np.ndarray:
    """(..., 4, 4) float64, of rigid motions with or without their last row.

    Raises:
        InputError: a matrix is transposed, or scales, shears or mirrors.
    """
    poses = as_numbers(name, values).astype(np.float64)
    if poses.shape[-2:] == (3, 4):
        poses = np.concatenate([poses, np.broadcast_to(LAST_ROW, (*poses.shape[:-2], 1, 4))], -2)
    if poses.shape[-2:] != (4, 4):
        raise InputError(f"{name} has the shape {poses.shape}; a pose is a 4 x 4 matrix from camera to world")

    def refuse(wrong: Any, cause: str) -> None:
        if wrong.any():
            raise InputError(f"{_first(name, poses, wrong)[0]} {cause}")

    refuse(~np.isfinite(poses).all((-2, -1)), "is not finite; fill the gap, or leave that frame out")
    if (odd := abs(poses[..., 3, :] - LAST_ROW).max(-1) > ROUNDING).any():
        turned = odd & (abs(poses[..., 3] - LAST_ROW).max(-1) <= ROUNDING)
        refuse(turned, "looks transposed: its translation is in the last row; transpose it")
        refuse(odd, "does not end in the row 0, 0, 0, 1; give a rigid motion from camera to world")
    rotations = poses[..., :3, :3]
    skewed = abs(rotations @ rotations.mT - np.eye(3)).max((-2, -1)) > SLACK
    refuse(skewed, "is not rigid: it scales or shears; give a rotation and a translation")
    refuse(np.linalg.det(rotations) < 0, "is not rigid: it mirrors; use x right, y down and z ahead")
    return poses


def _pinhole(matrices: np.ndarray) -> np.ndarray:
    fixed = abs(matrices[..., [1, 2, 2, 2], [0, 0, 1, 2]] - LAST_ROW).max(-1) <= ROUNDING
    return fixed & np.isfinite(matrices).all((-2, -1)) & (matrices[..., [0, 1], [0, 1]] > 0).all(-1)


def _first(name: str, matrices: np.ndarray, wrong: np.ndarray) -> tuple[str, np.ndarray]:
    """The first wrong matrix, and what to call it."""
    index = np.argwhere(wrong)[0].tolist()
    return f"{name}{index or ''}", matrices[tuple(index)]
