"""Group points by the cell of a grid that they lie in."""

from typing import NamedTuple

import numpy as np

from pcloud.errors import InputError

# The grid is set off by shares of a cell that no round coordinate meets, so that rounding cannot move
# a point across a wall.
OFFSET = np.array([0.3183098862, 0.5772156649, 0.4142135624])
AXIS_BITS = 21  # three such cell numbers make one key
BLOCK = 32  # cell numbers are shifted by multiples of this, so that halving them gives the same coarser cells


class Voxels(NamedTuple):
    """The occupied cells, in an order that does not depend on the points'."""

    parents: np.ndarray  # (N,) each point's voxel
    centres: np.ndarray  # (V, 3) the mean of each voxel's points
    counts: np.ndarray  # (V,)


def cells_of(points: np.ndarray, size: float) -> np.ndarray:
    """(axes, N) cell numbers. An axis too long for a key has its empty stretches shortened."""
    cells = np.divide(points.T, size, order="C")
    cells += OFFSET[: points.shape[1], None]
    np.floor(cells, out=cells)
    cells -= cells.min(axis=1, keepdims=True) // BLOCK * BLOCK
    for axis in cells:
        if axis.max() >= 2**AXIS_BITS - 2:
            blocks, within = np.divmod(axis, BLOCK)
            taken, places = np.unique(blocks, return_inverse=True)
            axis[:] = np.concatenate([[0], np.minimum(np.diff(taken), 2).cumsum()])[places] * BLOCK + within
            if axis.max() >= 2**AXIS_BITS - 2:
                raise InputError(
                    f"the points are spread over millions of voxels of {size:g} m; if their unit is not "
                    "the metre, set the scale"
                )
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
