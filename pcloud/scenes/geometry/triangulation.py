"""A Delaunay triangulation in the plane, and linear interpolation on it.

Qhull would take most of a survey's time. Inserting points that come in spatial order is far faster.
"""

from typing import NamedTuple

import numpy as np

from pcloud.ops.kernels.compiling import njit

BOX = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
BOX_SIZE = 1000  # in extents of the points; so far off, its corners take next to nothing of their hull


class Triangulation(NamedTuple):
    """Triangles over some points, and over the four corners of a box far around them, which come last."""

    xy: np.ndarray  # (N + 4, 2)
    corners: np.ndarray  # (T, 3) rows of xy, anticlockwise
    across: np.ndarray  # (T, 3) the triangle opposite each corner, or -1


def triangulate(xy: np.ndarray) -> Triangulation:
    """Triangulate (N, 2) distinct points. It is fast if points that follow each other lie close."""
    count = len(xy)
    box = xy[0] + BOX * BOX_SIZE * (np.ptp(xy) + 1)
    corners = np.empty((2 * count + 2, 3), np.int32)
    across = np.empty_like(corners)
    corners[:2] = count + np.array([[0, 1, 2], [0, 2, 3]])
    across[:2] = [[-1, 1, -1], [-1, -1, 0]]
    # Each round adds seven points between two of the last, so that a point flips few edges.
    rounds = sum(np.arange(count) % 8**power > 0 for power in range(1, 6))
    mesh = Triangulation(np.vstack([xy, box]), corners, across)
    _insert(*mesh, np.argsort(np.uint8(rounds), kind="stable"))
    return mesh


@njit(cache=True, nogil=True, forceinline=True)
def _area(xy: np.ndarray, a: int, b: int, x: float, y: float) -> float:
    """Twice the signed area of a, b and (x, y). Swapping a and b negates it exactly."""
    return (xy[a, 0] - x) * (xy[b, 1] - y) - (xy[a, 1] - y) * (xy[b, 0] - x)


@njit(cache=True, nogil=True, forceinline=True)
def _locate(xy: np.ndarray, corners: np.ndarray, across: np.ndarray, at: int, x: float, y: float) -> int:
    """Walk from the triangle `at` to the one that holds (x, y)."""
    state = 1
    while True:
        a, b, c = corners[at, 0], corners[at, 1], corners[at, 2]
        beyond = (_area(xy, b, c, x, y) < 0, _area(xy, c, a, x, y) < 0, _area(xy, a, b, x, y) < 0)
        if not (beyond[0] or beyond[1] or beyond[2]):
            return at
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF  # a fixed choice of edge could go in circles
        edge = (state >> 16) % 3
        while not beyond[edge]:
            edge = (edge + 1) % 3
        at = across[at, edge]


@njit(cache=True, nogil=True, forceinline=True)
def _must_flip(xy: np.ndarray, a: int, b: int, far: int, x: float, y: float) -> bool:
    """Whether (x, y) is in the circle through a, far and b. Rounding never turns a triangle over."""
    left, right = _area(xy, a, far, x, y), _area(xy, far, b, x, y)
    inside = (
        ((xy[a, 0] - x) ** 2 + (xy[a, 1] - y) ** 2) * right
        + ((xy[b, 0] - x) ** 2 + (xy[b, 1] - y) ** 2) * left
        - ((xy[far, 0] - x) ** 2 + (xy[far, 1] - y) ** 2) * _area(xy, a, b, x, y)
    )
    return inside > 0 and left > 0 and right > 0


@njit(cache=True, nogil=True, forceinline=True)
def _set(table: np.ndarray, row: int, first: int, second: int, third: int) -> None:
    table[row, 0], table[row, 1], table[row, 2] = first, second, third


@njit(cache=True, nogil=True, forceinline=True)
def _relink(across: np.ndarray, triangle: int, old: int, new: int) -> None:
    if triangle >= 0:
        for edge in range(3):
            if across[triangle, edge] == old:
                across[triangle, edge] = new


@njit(cache=True, nogil=True)
def _insert(xy: np.ndarray, corners: np.ndarray, across: np.ndarray, order: np.ndarray) -> None:
    """Lawson's algorithm. The new point is the first corner of every triangle that waits to be checked."""
    waiting = np.empty(len(xy), np.int64)
    at = 0
    for done, point in enumerate(order):
        x, y = xy[point, 0], xy[point, 1]
        at = _locate(xy, corners, across, at, x, y)
        second, third = 2 * done + 2, 2 * done + 3
        a, b, c = corners[at, 0], corners[at, 1], corners[at, 2]
        _set(corners, second, point, c, a)
        _set(corners, third, point, a, b)
        _set(corners, at, point, b, c)
        _set(across, second, across[at, 1], third, at)
        _set(across, third, across[at, 2], at, second)
        _set(across, at, across[at, 0], second, third)
        _relink(across, across[second, 0], at, second)
        _relink(across, across[third, 0], at, third)
        waiting[0], waiting[1], waiting[2] = at, second, third
        count = 3
        while count:
            near = waiting[count - 1]
            other = across[near, 0]
            edge = 0
            while other >= 0 and across[other, edge] != near:
                edge += 1
            a, b, far = corners[near, 1], corners[near, 2], corners[other, edge]
            if other < 0 or not _must_flip(xy, a, b, far, x, y):
                count -= 1
                continue
            beside_a, beside_b = across[other, (edge + 1) % 3], across[other, (edge + 2) % 3]
            _set(corners, near, point, a, far)
            _set(corners, other, point, far, b)
            _set(across, other, beside_b, across[near, 1], near)
            _set(across, near, beside_a, other, across[near, 2])
            _relink(across, beside_a, other, near)
            _relink(across, across[other, 1], near, other)
            waiting[count] = other
            count += 1


@njit(cache=True, nogil=True, error_model="numpy")
def interpolate(
    mesh: Triangulation, values: np.ndarray, places: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values at (M, 2) places, and the corner that weighs most in each. The hull's values go on outwards.

    Args:
        mesh: of N points.
        values: (N,) one for each point.
        places: finite, and within the points' bounding box.
        starts: (M,) a triangle near each place.
    """
    xy, corners, across = mesh
    found = np.empty(len(places))
    heaviest = np.zeros(len(places), np.int32)
    for row in range(len(places)):
        x, y = places[row, 0], places[row, 1]
        at = _locate(xy, corners, across, starts[row], x, y)
        total = weights = most = 0.0
        for turn in range(3):
            corner = corners[at, turn]
            if corner < len(values):
                weight = _area(xy, corners[at, (turn + 1) % 3], corners[at, (turn + 2) % 3], x, y)
                total += weight * values[corner]
                weights += weight
                if weight > most:
                    most = weight
                    heaviest[row] = corner
        found[row] = total / weights
    return found, heaviest
