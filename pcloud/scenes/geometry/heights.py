"""How high each point stands in its surroundings: a terrain model's answer without fitting one."""

import numpy as np
import torch

from pcloud.geometry.voxels import AXIS_BITS, BLOCK, cells_of, keys_of
from pcloud.ops.kernels.compiling import njit

DOUBLINGS = BLOCK.bit_length()
CHANNELS = 3 * DOUBLINGS
REFITS = 2  # of a plane, each with less weight on what stands above the last


def channels(slopes: bool) -> int:
    """The width of `heights`."""
    return CHANNELS + (DOUBLINGS if slopes else 0)


def heights(points: np.ndarray, size: float, slopes: bool = False) -> np.ndarray:
    """(N, channels) for windows of 3 x 3 columns, `size` wide and then doubled again and again.

    Each gives the height over the window's lowest point, the height over the morphological opening,
    which follows slopes and passes under anything narrower than the window, and the depth below the
    highest point. With `slopes`, the last channels are signed heights over planes through the columns'
    lowest points. All are squashed, so that centimetres near zero and tens of metres both show.
    """
    scaled = np.ascontiguousarray(points * (4 / size), np.float32)
    cells = cells_of(points[:, :2], size)
    lows = scaled
    depths = -scaled[:, 2]
    levels = []
    for doubling in range(DOUBLINGS):
        keys, parents = np.unique(keys_of(cells), return_inverse=True)
        cells = np.stack([keys >> AXIS_BITS, keys & ((1 << AXIS_BITS) - 1)]) >> 1
        lows = lowest_points(parents, lows, len(keys))
        depths = _least_within(parents, depths, len(keys))
        around = _around(keys)
        floor = _least(around, lows[:, 2].copy())
        surfaces = np.zeros((len(keys), 8), np.float32)
        surfaces[:, :3] = np.stack([floor, -_least(around, -floor), -_least(around, depths)], 1)
        if slopes:
            _fit_planes(around, lows, 4.0 * 2**doubling, surfaces[:, 3:])
        levels.append((parents, surfaces))
    found = torch.from_numpy(_differences(scaled, *zip(*levels, strict=True), channels(slopes)))
    signs = found[:, CHANNELS:].sign()
    found.abs_().log1p_().mul_(0.6)
    found[:, :CHANNELS] -= 1
    found[:, CHANNELS:] *= signs
    return found.numpy()


@njit(cache=True, nogil=True)
def lowest_points(groups: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """(count, 3) each group's lowest point, whatever the order of the rows."""
    lowest = np.full((count, 3), np.inf, points.dtype)
    for row, group in enumerate(groups):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        if (z, x, y) < (lowest[group, 2], lowest[group, 0], lowest[group, 1]):
            lowest[group, 0], lowest[group, 1], lowest[group, 2] = x, y, z
    return lowest


def _least_within(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    least = np.full(count, np.inf, values.dtype)
    np.minimum.at(least, groups, values)
    return least


@njit(cache=True, nogil=True)
def _around(keys: np.ndarray) -> np.ndarray:
    """(cells, 3, 2): the range of cells that each window has in each of its rows. The keys are sorted."""
    ranges = np.empty((len(keys), 3, 2), np.int32)
    for row in range(3):
        step = (row - 1) * (1 << AXIS_BITS)
        first = last = 0
        for cell in range(len(keys)):
            while first < len(keys) and keys[first] < keys[cell] + step - 1:
                first += 1
            while last < len(keys) and keys[last] <= keys[cell] + step + 1:
                last += 1
            ranges[cell, row, 0], ranges[cell, row, 1] = first, last
    return ranges


@njit(cache=True, nogil=True)
def _least(around: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least value in each window."""
    least = values.copy()
    for cell in range(len(values)):
        for row in range(3):
            for other in range(around[cell, row, 0], around[cell, row, 1]):
                least[cell] = min(least[cell], values[other])
    return least


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fit_planes(around: np.ndarray, lows: np.ndarray, width: float, planes: np.ndarray) -> None:
    """Fill each window's plane under its columns' lowest points: a point on it, and its two gradients."""
    ridge = (0.1 * width) ** 2  # keeps the plane level where the points leave it open
    sharpness = 1 / (1 + 0.08 * width)
    for cell in range(len(lows)):
        along_x = along_y = centre_x = centre_y = centre_z = 0.0
        for refit in range(REFITS + 1):
            total = sx = sy = sz = xx = xy = yy = xz = yz = 0.0
            for row in range(3):
                for other in range(around[cell, row, 0], around[cell, row, 1]):
                    x = np.float64(lows[other, 0] - lows[cell, 0])
                    y = np.float64(lows[other, 1] - lows[cell, 1])
                    z = np.float64(lows[other, 2] - lows[cell, 2])
                    above = z - centre_z - along_x * (x - centre_x) - along_y * (y - centre_y)
                    weight = 1 / (1 + (max(above, 0.0) * sharpness) ** 2) if refit else 1.0
                    total += weight
                    sx += weight * x
                    sy += weight * y
                    sz += weight * z
                    xx += weight * x * x
                    xy += weight * x * y
                    yy += weight * y * y
                    xz += weight * x * z
                    yz += weight * y * z
            centre_x, centre_y, centre_z = sx / total, sy / total, sz / total
            xx += ridge * total - sx * centre_x
            yy += ridge * total - sy * centre_y
            xy -= sx * centre_y
            xz -= sx * centre_z
            yz -= sy * centre_z
            determinant = xx * yy - xy * xy
            along_x = (xz * yy - yz * xy) / determinant
            along_y = (yz * xx - xz * xy) / determinant
        planes[cell, 0] = lows[cell, 0] + centre_x
        planes[cell, 1] = lows[cell, 1] + centre_y
        planes[cell, 2] = lows[cell, 2] + centre_z
        planes[cell, 3], planes[cell, 4] = along_x, along_y


@njit(cache=True, nogil=True)
def _differences(
    points: np.ndarray, parents: tuple[np.ndarray, ...], surfaces: tuple[np.ndarray, ...], width: int
) -> np.ndarray:
    found = np.empty((len(points), width), np.float32)
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        cell = row
        for doubling in range(DOUBLINGS):
            table = surfaces[doubling]
            cell = parents[doubling][cell]
            for kind in range(3):
                found[row, 3 * doubling + kind] = z - table[cell, kind]
            if width > CHANNELS:
                rise = table[cell, 6] * (x - table[cell, 3]) + table[cell, 7] * (y - table[cell, 4])
                found[row, CHANNELS + doubling] = z - table[cell, 5] - rise
    return found
