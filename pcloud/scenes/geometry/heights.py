"""How high each point stands in its surroundings: a terrain model's answer without fitting one."""

import numpy as np
from numba import njit

from pcloud.geometry.voxels import AXIS_BITS, BLOCK, cells_of, keys_of

DOUBLINGS = BLOCK.bit_length()
CHANNELS = 3 * DOUBLINGS


@njit(cache=True, nogil=True)
def _least_around(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least value among each cell and its eight neighbours. The keys are sorted."""
    least = values.copy()
    for step in (-(1 << AXIS_BITS), 0, 1 << AXIS_BITS):
        first = 0
        for cell in range(len(keys)):
            while first < len(keys) and keys[first] < keys[cell] + step - 1:
                first += 1
            for other in range(first, min(first + 3, len(keys))):
                if keys[other] <= keys[cell] + step + 1:
                    least[cell] = min(least[cell], values[other])
    return least


def heights(points: np.ndarray, size: float) -> np.ndarray:
    """(N, CHANNELS) for windows of 3 x 3 columns, `size` wide and then doubled again and again.

    Each gives the height over the window's lowest point, the height over the morphological opening,
    which follows slopes and passes under anything narrower than the window, and the depth below the
    highest point. They are squashed, so that centimetres near zero and tens of metres both show.
    """
    found = np.empty((CHANNELS, len(points)), np.float32)
    z = (points[:, 2] * (4 / size)).astype(np.float32)
    cells = cells_of(points[:, :2], size)
    lows = z
    depths = -z
    owners = np.arange(len(z))
    for doubling in range(DOUBLINGS):
        keys, first, parents = np.unique(keys_of(cells), return_index=True, return_inverse=True)
        cells = cells[:, first] >> 1
        owners = parents[owners]
        lows, depths = (_least_within(parents, values, len(keys)) for values in (lows, depths))
        floor = _least_around(keys, lows)
        for row, surface in enumerate([floor, -_least_around(keys, -floor), -_least_around(keys, depths)]):
            np.subtract(z, surface[owners], out=found[3 * doubling + row])
    np.abs(found, out=found)
    return (np.log1p(found, out=found) * 0.6 - 1).T


def _least_within(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    least = np.full(count, np.inf, values.dtype)
    np.minimum.at(least, groups, values)
    return least
