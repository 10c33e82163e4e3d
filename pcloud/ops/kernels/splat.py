"""Splat points into one image, nearest first, and the gradient of that.

What makes it fast: nothing is stored per fragment. The backward pass walks the same fragments again, and
needs only the point that filled each pixel up, since any coverage in front of it is taken from that point.

`points` is (N, 5): column, row, depth, radius and opacity. `order` has the rows to draw.
"""

import math

import numpy as np

from pcloud.ops.kernels.compiling import njit

SOLID = 0.5  # a pixel that is covered less has no depth


@njit(cache=True, nogil=True, inline="always")
def _span(centre: float, radius: float, size: int) -> range:
    return range(max(0, math.floor(centre - radius) + 1), min(size, math.ceil(centre + radius)))


@njit(cache=True, nogil=True)
def forward(
    points: np.ndarray,
    colors: np.ndarray,
    order: np.ndarray,
    behind: tuple[np.ndarray, np.ndarray],
    margin: float,
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Fill `out`: colours, depths, the weights that the depths were divided by, and the filling points."""
    far_colors, far_depths = behind
    image, depths, weights, last = out
    image[:] = 0
    depths[:] = 0
    weights[:] = 0
    last[:] = -1
    for point in order:
        column, row, depth, radius, opacity = points[point]
        for y in _span(row, radius, image.shape[0]):
            for x in _span(column, radius, image.shape[1]):
                if last[y, x] >= 0 or 0 < far_depths[y, x] < depth - margin:
                    continue
                share = opacity * (1 - abs(x - column) / radius) * (1 - abs(y - row) / radius)
                if share >= 1 - weights[y, x]:
                    share = 1 - weights[y, x]
                    last[y, x] = point
                weights[y, x] += share
                depths[y, x] += share * depth
                for channel in range(colors.shape[1]):
                    image[y, x, channel] += share * colors[point, channel]
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            rest = 1 - weights[y, x]
            for channel in range(colors.shape[1]):
                image[y, x, channel] += rest * far_colors[y, x, channel]
            weights[y, x] += rest * (far_depths[y, x] > 0)
            total = depths[y, x] + rest * far_depths[y, x]
            depths[y, x] = total / weights[y, x] if weights[y, x] >= SOLID else 0


@njit(cache=True, nogil=True)
def backward(
    points: np.ndarray,
    colors: np.ndarray,
    order: np.ndarray,
    behind: tuple[np.ndarray, np.ndarray],
    margin: float,
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    by_out: tuple[np.ndarray, np.ndarray],
    by_points: np.ndarray,
    by_colors: np.ndarray,
) -> None:
    """Add the gradients of all but the radii."""
    far_colors, far_depths = behind
    _, depths, weights, last = out
    by_image, by_depths = by_out
    covered = np.zeros(depths.shape, np.float32)
    for point in order:
        column, row, depth, radius, opacity = points[point]
        for y in _span(row, radius, depths.shape[0]):
            for x in _span(column, radius, depths.shape[1]):
                if covered[y, x] > 1 or 0 < far_depths[y, x] < depth - margin:
                    continue
                across = 1 - abs(x - column) / radius
                down = 1 - abs(y - row) / radius
                filler = last[y, x]
                share = 1 - covered[y, x] if point == filler else opacity * across * down
                covered[y, x] = 2 if point == filler else min(covered[y, x] + share, 1)
                by_depth = by_depths[y, x] / weights[y, x] if weights[y, x] >= SOLID else 0
                by_points[point, 2] += share * by_depth
                # Without a depth behind it, more coverage draws the mean depth towards the point's own.
                other = points[filler, 2] if filler >= 0 else far_depths[y, x] or depths[y, x]
                by_share = by_depth * (depth - other)
                for channel in range(colors.shape[1]):
                    other = colors[filler, channel] if filler >= 0 else far_colors[y, x, channel]
                    by_share += by_image[y, x, channel] * (colors[point, channel] - other)
                    by_colors[point, channel] += share * by_image[y, x, channel]
                by_points[point, 0] += by_share * opacity * down * np.sign(x - column) / radius
                by_points[point, 1] += by_share * opacity * across * np.sign(y - row) / radius
                by_points[point, 4] += by_share * across * down
