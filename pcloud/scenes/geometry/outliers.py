"""Returns far under the ground. They would become the floor that heights around them are measured from."""

import numpy as np
import torch

from pcloud.geometry.voxels import cells_of, keys_of, voxelise
from pcloud.ops import knn_graph
from pcloud.ops.kernels.compiling import njit
from pcloud.scenes.geometry.heights import lowest_points
from pcloud.scenes.geometry.terrain import Terrain

COLUMN = 2.0  # metres
AROUND = 24  # columns whose lowest points tell where the surface is
DEPTH = 3.0  # metres under that surface
FLATNESS = 0.4  # metres that a point of it may be off its plane
ON_THE_PLANE = 7  # of those columns, at least
COMPANIONS = 2  # and at most so many lie under it about as low, or it is a canopy or a roof over the ground
CROWD = 5  # more points than this in one voxel as wide as a column are the floor of a pit
TRIPLES = np.argsort(np.random.default_rng(0).random((64, AROUND)))[:, :3].copy()


def low_outliers(points: np.ndarray) -> np.ndarray:
    """(N,) which of some points, in metres, lie nearly alone under a smooth surface of up to 45 degrees."""
    keys, columns = np.unique(keys_of(cells_of(points[:, :2], COLUMN)), return_inverse=True)
    if len(keys) <= AROUND:
        return np.zeros(len(points), bool)
    lows = lowest_points(columns, np.ascontiguousarray(points), len(keys))
    around = knn_graph(torch.from_numpy(lows * (1, 1, 0)), AROUND, weighting="binary").indices.numpy()
    under = points[:, 2] < _limits(lows, around, TRIPLES)[columns]
    if under.any():
        voxels = voxelise(points[under], COLUMN)
        under[under] = voxels.counts[voxels.parents] <= CROWD
    return under


def on_the_ground(outliers: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Which outliers are ground after all, such as a return from a narrow yard among roofs."""
    return np.abs(outliers[:, 2] - Terrain(ground, COLUMN).at(outliers[:, :2])) < DEPTH / 3


@njit(cache=True, nogil=True, error_model="numpy")
def _limits(lows: np.ndarray, around: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """The height under which each column has outliers, by RANSAC on the lowest points around it."""
    limits = np.full(len(lows), -np.inf)
    x, y, z = np.empty((3, AROUND))
    for column in range(len(lows)):
        higher = 0
        for slot, other in enumerate(around[column]):
            x[slot] = lows[other, 0] - lows[column, 0]
            y[slot] = lows[other, 1] - lows[column, 1]
            z[slot] = lows[other, 2] - lows[column, 2]
            higher += z[slot] > DEPTH
        if higher < ON_THE_PLANE:
            continue
        for a, b, c in triples:
            area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a])
            along_x = ((z[b] - z[a]) * (y[c] - y[a]) - (z[c] - z[a]) * (y[b] - y[a])) / area
            along_y = ((x[b] - x[a]) * (z[c] - z[a]) - (x[c] - x[a]) * (z[b] - z[a])) / area
            surface = z[a] - along_x * x[a] - along_y * y[a]
            if not (surface > DEPTH and along_x**2 + along_y**2 <= 1):
                continue
            on = under = 0
            for slot in range(AROUND):
                height = z[slot] - surface - along_x * x[slot] - along_y * y[slot]
                on += abs(height) < FLATNESS
                under += height < -DEPTH / 2 and abs(z[slot]) < 1 + 0.3 * np.hypot(x[slot], y[slot])
            if on >= ON_THE_PLANE and under <= COMPANIONS:
                limits[column] = lows[column, 2] + surface - DEPTH
                break
    return limits
