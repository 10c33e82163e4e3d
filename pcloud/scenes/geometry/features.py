"""What the network reads of each voxel and edge. None of it depends on the heading or on mirroring.

With a handful of training scenes, that learns faster and generalises better than steps along x and y.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit

OFFSET_CHANNELS = 2
SHAPE_CHANNELS = 6
EDGE_CHANNELS = 4


def offset_features(offsets: np.ndarray) -> np.ndarray:
    """(N, 2) from each member's (N, 3) offset to its voxel's centre, in voxels: up, and sideways."""
    return 3 * np.stack([offsets[:, 2], np.hypot(offsets[:, 0], offsets[:, 1])], 1, dtype=np.float32)


def shape_features(planes: np.ndarray, distances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(V, 6): how level, upright and slanted each tangent plane is, and how crowded the voxel."""
    xx, yy, zz, _, xz, yz = 2 * planes.T
    spacing = distances[:, [0, -1]].T if distances.shape[1] else np.zeros((2, len(counts)))
    crowding = *(2 * np.log1p(spacing).clip(max=4) - 2), np.log(counts).clip(max=5) - 1
    return np.stack([zz, xx + yy, np.hypot(xz, yz), *crowding], 1, dtype=np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def edge_features(centres: np.ndarray, planes: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """(V, k, 4): a neighbour's height, its distance sideways and from the plane, and the planes' agreement.

    Far neighbours are drawn in, so that a stray point's edges are as small as any.
    """
    found = np.empty((*indices.shape, EDGE_CHANNELS), np.float32)
    for row in range(len(indices)):
        xx, yy, zz = planes[row, 0], planes[row, 1], planes[row, 2]
        xy, xz, yz = 2 * planes[row, 3], 2 * planes[row, 4], 2 * planes[row, 5]
        for slot in range(indices.shape[1]):
            other = indices[row, slot]
            x = centres[other, 0] - centres[row, 0]
            y = centres[other, 1] - centres[row, 1]
            z = centres[other, 2] - centres[row, 2]
            shrink = 2 / (2 + np.sqrt(x * x + y * y + z * z))
            off_plane = x * (xx * x + xy * y + xz * z) + y * (yy * y + yz * z) + zz * z * z
            agreement = xx * planes[other, 0] + yy * planes[other, 1] + zz * planes[other, 2]
            agreement += xy * planes[other, 3] + xz * planes[other, 4] + yz * planes[other, 5]
            found[row, slot, 0] = 1.5 * shrink * z
            found[row, slot, 1] = 2 * shrink * np.sqrt(x * x + y * y) - 1.4
            found[row, slot, 2] = 4 * shrink * np.sqrt(max(off_plane, 0.0)) - 0.5
            found[row, slot, 3] = 3 * agreement - 1.5
    return found
