"""Group points by the cell of a grid that they lie in."""

from typing import NamedTuple

import numpy as np

# The grid is set off by shares of a cell that no round coordinate meets, so that rounding cannot move
# a point across a wall.
OFFSET = np.array([0.3183098862, 0.5772156649, 0.4142135624])
AXIS_BITS = 21  # three such cell numbers make one key


class Voxels(NamedTuple):
    """The occupied cells, in an order that does not depend on the points'."""

    parents: np.ndarray  # (N,) each point's voxel
    centres: np.ndarray  # (V, 3) the mean of each voxel's points
    counts: np.ndarray  # (V,)


def cells_of(points: np.ndarray, size: float) -> np.ndarray:
    """(axes, N) cell numbers. An axis too long for a key has its empty stretches shortened."""
    cells = np.floor(points.T / size + OFFSET[: points.shape[1], None], order="C")
    cells -= cells.min(axis=1, keepdims=True)
    for axis in cells:
        if axis.max() >= 2**AXIS_BITS - 2:
            taken, places = np.unique(axis, return_inverse=True)
            axis[:] = np.concatenate([[0], np.minimum(np.diff(taken), 2).cumsum()])[places]
    return cells.astype(np.int64)


def keys_of(cells: np.ndarray) -> np.ndarray:
    """One number for each cell, rising with the last axis fastest."""
    keys = cells[0]
    for axis in cells[1:]:
        keys = (keys << AXIS_BITS) + axis
    return keys


def voxelise(points: np.ndarray, size: float) -> Voxels:
    """The voxels of (N, 3) points, on a grid that is fixed to the origin."""
    _, parents, counts = np.unique(keys_of(cells_of(points, size)), return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(parents, axis) for axis in points.T], 1)
    return Voxels(parents, sums / counts[:, None], counts)
