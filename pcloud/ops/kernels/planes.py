"""Tangent planes from each point's weighted neighbours, in one pass with no temporary arrays."""

import numpy as np

from pcloud.ops.kernels.compiling import njit


@njit(cache=True, nogil=True)
def fit(points: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Fill (N, 6) `out` from (N, 3) float64 points and their (N, k) neighbours."""
    for row in range(len(points)):
        total = 1.0  # the point itself
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for slot in range(indices.shape[1]):
            other, weight = indices[row, slot], weights[row, slot]
            x = points[other, 0] - points[row, 0]
            y = points[other, 1] - points[row, 1]
            z = points[other, 2] - points[row, 2]
            wx, wy, wz = weight * x, weight * y, weight * z
            total = total + weight
            sx = sx + wx
            sy = sy + wy
            sz = sz + wz
            xx = xx + wx * x
            yy = yy + wy * y
            zz = zz + wz * z
            xy = xy + wx * y
            xz = xz + wx * z
            yz = yz + wy * z
        xx, yy, zz = xx - sx * sx / total, yy - sy * sy / total, zz - sz * sz / total
        xy, xz, yz = xy - sx * sy / total, xz - sx * sz / total, yz - sy * sz / total
        unit = 1 / (xx + yy + zz) if xx + yy + zz > 1e-300 else 0.0
        xx, yy, zz, xy, xz, yz = xx * unit, yy * unit, zz * unit, xy * unit, xz * unit, yz * unit
        minors = (yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy)
        crossed = (xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - yz * xx)
        scale = minors[0] + minors[1] + minors[2] + 1e-2
        for axis in range(3):
            out[row, axis], out[row, 3 + axis] = minors[axis] / scale, crossed[axis] / scale
