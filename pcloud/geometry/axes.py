"""Which way is up."""

import numpy as np

from pcloud.errors import check_choice

# For each axis that may point up, the signed old axes that become x, y and z: always a rotation.
UP_AXES = {
    "z": (1, 2, 3),
    "y": (1, -3, 2),
    "x": (-3, 2, 1),
    "-z": (1, -2, -3),
    "-y": (1, 3, -2),
    "-x": (3, 2, -1),
}


def turn_upright(points: np.ndarray, up: str) -> np.ndarray:
    """Rotate (..., 3) points so that the axis `up` becomes z."""
    check_choice("up", up, UP_AXES)
    axes = np.array(UP_AXES[up])
    return points[..., np.abs(axes) - 1] * np.sign(axes)
