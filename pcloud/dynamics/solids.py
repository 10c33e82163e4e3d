"""Tell touching objects apart without colour or learning: each closed surface holds a hollow of its own."""

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

NEIGHBOURS = 8  # that the spacing of a surface's particles is measured by
FEWEST = 60  # particles of a cluster that may be two objects
MOST_CELLS = 150_000
BALLS = (
    1.2,
    1.5,
    1.9,
    2.4,
)  # radii that are tried in a hollow, in spacings; a smaller one slips through gaps
DEEPER = 1.2  # a hollow has room for a ball this much larger than the one that it holds
NECK = 0.8  # a way between hollows is open if a ball this much smaller passes
Hollow = tuple[np.ndarray, float]  # the places of a ball that cannot get out of it, and the ball's radius


def split_solids(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """New ids from 0 for (N, 3) points, in which a cluster with several hollows is split among them.

    A camera sees no closed surface, so the clusters of its points stay as they are.
    """
    found = np.empty(len(points), np.int64)
    count = 0
    for cluster in np.unique(clusters):
        rows = clusters == cluster
        found[rows] = count + _parts(points[rows].astype(np.float64))
        count = found[rows].max() + 1
    return found


def _parts(points: np.ndarray) -> np.ndarray:
    """Each point's solid, or the number after the last if it lines none."""
    hollows = _hollows(points) if len(points) >= FEWEST else []
    if len(hollows) < 2:
        return np.zeros(len(points), np.int64)
    gaps = np.stack([KDTree(middles).query(points)[0] - radius for middles, radius in hollows])
    corner = 1.5 * max(radius for _, radius in hollows)  # a ball does not reach into one
    surface = KDTree(points)
    linked = np.array([[_open(one, other, surface) for other in hollows] for one in hollows])
    count, solids = connected_components(linked, directed=False)
    beyond = gaps.min(0) > corner  # such as a rope that is too thin for a ball
    return np.where(beyond & (beyond.sum() >= FEWEST), count, solids[gaps.argmin(0)]) * (count > 1)


def _open(one: Hollow, other: Hollow, surface: KDTree) -> bool:
    """Whether no wall stands between two hollows, as in the neck of one object."""
    gaps, nearest = KDTree(one[0]).query(other[0])
    way = np.linspace(one[0][nearest[gaps.argmin()]], other[0][gaps.argmin()], 32)
    return bool(surface.query(way)[0].min() > NECK * min(one[1], other[1]))


def _hollows(points: np.ndarray) -> list[Hollow]:
    some = points[:: -(-len(points) // 256)]
    spacing = np.median(KDTree(points).query(some, [NEIGHBOURS + 1])[0]) * np.sqrt(np.pi / NEIGHBOURS)
    if not spacing:
        return []
    sides = np.ptp(points, axis=0)
    cell = max(0.5 * spacing, np.cbrt((sides + spacing).prod() / MOST_CELLS), sides.max() / 400)
    corner = points.min(0) - cell
    empty = np.ones((sides // cell).astype(int) + 4, bool)
    empty[tuple(np.rint((points - corner) / cell).astype(int).T)] = False
    room = ndimage.distance_transform_edt(empty, cell)
    taken = np.pad(np.zeros(np.subtract(empty.shape, 2), bool), 1, constant_values=True)  # the outside
    hollows = []
    for radius in np.multiply(BALLS, max(spacing, cell)):
        labels, _ = ndimage.label(room > radius, np.ones((3, 3, 3)))
        for label in np.setdiff1d(labels[room > DEEPER * radius], labels[taken]):
            taken |= labels == label
            hollows.append((corner + cell * np.argwhere(labels == label), float(radius)))
    return hollows
