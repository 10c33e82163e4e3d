"""Collision-free ways for a rigid pusher that moves in a plane. Places are shifts from where it is now."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from pcloud.errors import InputError
from pcloud.planning.thinning import one_per_voxel

FINENESS = 0.2  # in clearances: the voxels that obstacles and the pusher are thinned to
CELL = 0.5  # likewise, of the grid that ways are found on
SHORTCUT = 0.9  # likewise, the gap that a straight line between nodes must keep
MOST_NODES = 1_000_000
NEIGHBOURS = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]


class Gaps:
    """How far a pusher would be from obstacles at any place: the distance to their Minkowski difference.

    In 3-D, points meet if their heights differ by less than `clearance`; and from `above`, a point of the
    pusher also meets all that is higher.
    """

    def __init__(self, obstacles: np.ndarray, pusher: np.ndarray, clearance: float, above: bool) -> None:
        obstacles, pusher = (_thinned(points, clearance) for points in (obstacles, pusher))
        differences = (obstacles[:, None] - pusher).reshape(-1, pusher.shape[1])
        if pusher.shape[1] == 3:
            rise = differences[:, 2]
            differences = differences[(rise > -clearance) & (above | (rise < clearance)), :2]
        self._tree = KDTree(_thinned(differences, clearance))
        self._reach = 2 * clearance

    def __call__(self, places: np.ndarray) -> np.ndarray:
        """For (..., 2) places; at most twice the clearance."""
        return self._tree.query(places, distance_upper_bound=self._reach)[0].clip(max=self._reach)


class Routes:
    """The shortest clear ways from the origin to anywhere in the box from `low` to `high`.

    A pusher that starts too near an obstacle may only move away from it.
    """

    def __init__(self, gaps: Gaps, clearance: float, low: np.ndarray, high: np.ndarray) -> None:
        self._gaps = gaps
        self._clearance = clearance
        self._cell = CELL * clearance
        first, last = np.ceil(np.minimum(low, 0) / self._cell), np.floor(np.maximum(high, 0) / self._cell)
        if np.prod(last - first + 1) > MOST_NODES:
            raise InputError(f"the scene is too large for a clearance of {clearance:g}; check their units")
        self._shape = (last - first + 1).astype(int)
        self._nodes = (np.indices(self._shape).reshape(2, -1).T + first) * self._cell
        self._origin = np.ravel_multi_index(tuple(-first.astype(int)), self._shape)

    def lengths(self, places: np.ndarray) -> np.ndarray:
        """Of the ways to (n, 2) clear places; infinite where there is none."""
        nodes, rests = self._nearest(places)
        return self._search[0][nodes] + rests

    def waypoints(self, place: np.ndarray, speed: float) -> np.ndarray:
        """A place for each frame of a way that exists. The straight lines between them are clear too."""
        nodes = list(self._nearest(place[None])[0])
        while nodes[-1] != self._origin:
            nodes.append(self._search[1][nodes[-1]])
        ahead = np.vstack([self._nodes[nodes[-2::-1]], place])
        found = [np.zeros(2)]
        while len(ahead):
            here = found[-1]
            spans = np.linalg.norm(ahead - here, axis=1)
            shares = np.linspace(0, 1, 2 + int(2 * spans.max() / self._cell))[:, None]
            gaps = self._gaps(here + shares[..., None] * (ahead - here))
            needed = np.minimum(SHORTCUT * self._clearance, gaps[0] + shares * spans / 2)
            farthest = np.flatnonzero((gaps >= needed).all(0)).max(initial=0)
            frames = max(1, int(np.ceil(spans[farthest] / speed)))
            found += list(np.linspace(here, ahead[farthest], frames + 1)[1:])
            ahead = ahead[farthest + 1 :]
        return np.array(found[1:])

    def _nearest(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clear node beside each place, and how far off it is."""
        clear = self._search[2]
        rests, rows = KDTree(self._nodes[clear]).query(places, distance_upper_bound=1.5 * self._cell)
        return np.r_[clear, self._origin][rows], rests

    @cached_property
    def _search(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's distance and predecessor, and the clear ones."""
        gaps = self._gaps(self._nodes)
        numbers = np.pad(np.arange(len(gaps)).reshape(self._shape), 1, constant_values=-1)
        targets = np.stack([np.roll(numbers, step, (0, 1))[1:-1, 1:-1].ravel() for step in NEIGHBOURS], 1)
        allowed = (targets >= 0) & ((gaps[targets] >= self._clearance) | (gaps[targets] > gaps[:, None]))
        sources, steps = allowed.nonzero()
        lengths = self._cell * np.linalg.norm(NEIGHBOURS, axis=1)[steps]
        graph = coo_array((lengths, (sources, targets[allowed])), (len(gaps),) * 2).tocsr()
        distances, predecessors = dijkstra(graph, indices=self._origin, return_predecessors=True)
        return distances, predecessors, np.flatnonzero((gaps >= self._clearance) & np.isfinite(distances))


def _thinned(points: np.ndarray, clearance: float) -> np.ndarray:
    if not len(points):
        return points
    voxel = clearance * np.array([FINENESS, FINENESS, 1])[: points.shape[1]]
    return points[one_per_voxel(points / voxel, np.zeros(len(points), int), 1)]
