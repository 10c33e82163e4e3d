"""A terrain model: a triangulated irregular network (TIN) over the ground, thinned to the means of cells."""

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from pcloud.geometry.voxels import OFFSET
from pcloud.ops.kernels.compiling import njit
from pcloud.scenes.geometry.triangulation import BOX, interpolate, triangulate

FARTHEST = 1e7  # metres from the median; ground beyond it is a damaged row
STEP = 2.0**-20  # metres; sums of multiples of it are exact, and so the same in any order
SUPPORT = 10  # vertices that the slope at the edge of the ground is fitted to
MOST_ALONG_A_SIDE = 4096  # vertices of the rim


class Terrain:
    """The height of the ground anywhere, in metres.

    It is linear across gaps, such as under buildings. Around the ground it keeps its slope for a little
    more than the spacing of the points, and is level from there on. Without ground, heights are NaN.

    Args:
        ground: (N, 3) points in metres, in any order. Rows that are not finite are left out.
        cell: the width in metres of the squares whose points become one vertex.
    """

    def __init__(self, ground: np.ndarray, cell: float = 1.0) -> None:
        ground = _usable(np.ascontiguousarray(ground, np.float64))
        self._empty = len(ground) == 0
        if self._empty:
            return
        self._cell = cell
        self._origin = np.floor([ground[:, axis].min() / cell - 1 for axis in (0, 1)]) * cell
        local = np.rint((ground - [*self._origin, 0]) / STEP) * STEP
        self._keys, parents, counts = np.unique(
            _morton_keys(local, cell), return_inverse=True, return_counts=True
        )
        sums = np.stack([np.bincount(parents, axis) for axis in local.T], 1)
        means = sums / counts[:, None]
        self._tree = KDTree(means[:, :2], leafsize=32, balanced_tree=False, compact_nodes=False)
        vertices = np.vstack([means, _rim(means, self._tree, cell)])
        self._bounds = vertices[:, :2].min(0), vertices[:, :2].max(0)
        self._heights = vertices[:, 2].copy()
        self._mesh = triangulate(vertices[:, :2])
        self._triangle_at = np.empty(len(self._mesh.xy), np.int64)
        self._triangle_at[self._mesh.corners] = np.arange(len(self._mesh.corners))[:, None]

    def at(self, xy: np.ndarray, reach: float = np.inf) -> np.ndarray:
        """(M,) heights under (M, 2) finite places; NaN where no ground lies within `reach`."""
        if self._empty:
            return np.full(len(xy), np.nan)
        local = xy - self._origin
        inside = np.ascontiguousarray(np.clip(local, *self._bounds))
        nearby = np.searchsorted(self._keys[:-1], _morton_keys(inside, self._cell))
        heights, corners = interpolate(self._mesh, self._heights, inside, self._triangle_at[nearby])
        if reach < np.inf:
            # A corner within reach settles most places, without a search.
            gaps = local - self._tree.data.take(corners, axis=0, mode="clip")
            doubtful = np.flatnonzero(np.einsum("ij,ij->i", gaps, gaps) > reach**2)
            distances, _ = self._tree.query(local[doubtful], distance_upper_bound=reach)
            heights[doubtful[np.isinf(distances)]] = np.nan
        return heights


def _usable(ground: np.ndarray) -> np.ndarray:
    if len(ground) == 0 or np.abs(ground).max() < FARTHEST:
        return ground
    ground = ground[np.isfinite(ground).all(1)]
    if len(ground) == 0:
        return ground
    middle = np.quantile(ground, 0.5, axis=0, method="lower")
    return ground[np.abs(ground - middle).max(1) < FARTHEST]


@njit(cache=True, nogil=True)
def _morton_keys(points: np.ndarray, cell: float) -> np.ndarray:
    """A number for each point's cell, by which cells sort into a Z-order curve."""
    keys = np.zeros(len(points), np.int64)
    for row in range(len(points)):
        for axis in range(2):
            bits = int(max(points[row, axis] / cell + OFFSET[axis], 0))
            bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
            bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
            bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
            bits = (bits | bits << 2) & 0x3333333333333333
            bits = (bits | bits << 1) & 0x5555555555555555
            keys[row] |= bits << axis
    return keys


def _rim(vertices: np.ndarray, tree: KDTree, cell: float) -> np.ndarray:
    """Vertices just around the ground, without which slivers would join far ends of its hull."""
    xy = vertices[:, :2]
    hull = ConvexHull(np.vstack([xy, xy[0] + 0.1 * cell * BOX]))  # the square gives a line an area
    pad = 1.5 * np.clip(np.sqrt(hull.volume / len(xy)), cell, 10 * cell + 5)
    padded = (hull.points[hull.vertices, None] + pad * BOX).reshape(-1, 2)
    corners = padded[ConvexHull(padded).vertices]
    sides = []
    for start, end in zip(corners, np.roll(corners, -1, 0), strict=True):
        count = min(int(np.linalg.norm(end - start) / pad), MOST_ALONG_A_SIDE)
        sides.append(np.linspace(start, end, count + 1, endpoint=False)[1:])
    between = np.vstack(sides)
    beside_ground = np.isfinite(tree.query(between, distance_upper_bound=2.5 * pad)[0])
    places = np.vstack([corners, between[beside_ground]])
    _, nearest = tree.query(places, [*range(1, min(SUPPORT, len(xy)) + 1)])
    return np.column_stack([places, _on_planes(vertices[nearest], places)])


def _on_planes(groups: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The height at each place of the plane through its (K, 3) group, which is level across a line."""
    centres = groups.mean(1)
    offsets = groups - centres[:, None]
    slopes = np.linalg.pinv(offsets[..., :2], rcond=0.05) @ offsets[..., 2:]
    return centres[:, 2] + ((places - centres[:, :2]) * slopes[..., 0]).sum(1)
