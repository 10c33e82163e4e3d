"""Tell a cloud's bulk from the rows that a sensor adds: no-returns at the origin, and far strays."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pcloud.cloud import PointCloud

BULK = 0.9  # this share of the points, the nearest to their own centre, is never stray
GAP = 0.5  # in radii of the bulk: a stray lies farther than this from all that is linked to the bulk
SPARSE = 8.0  # the gap is at least this over the root of the number of points
SPACINGS = 10.0  # a diffuse cloud, such as a bush, thins out by wider steps: so many spacings,
WIDEST = 1.25  # up to so many radii
GROUP = 5  # so many points close together are a detached part, and no strays,
REACH = 3.0  # if they lie within so many radii of the bulk's centre
BLOCK = 200  # so many strays are drawn,
BLOCK_SHARE = 0.02  # if they are this share of the cloud too
PROBES = 2**14  # pairs
FARTHEST = 1e150  # its square is finite


class Screening(NamedTuple):
    """Which rows of a cloud count, and how many are set aside for each reason."""

    kept: np.ndarray  # (N,) bool
    not_finite: int
    no_returns: int
    strays: int

    @property
    def set_aside(self) -> dict[str, int]:
        """The counts that are not zero, by reason."""
        return {reason: count for reason, count in zip(self._fields[1:], self[1:], strict=True) if count}


def screen(cloud: PointCloud) -> Screening:
    """Set aside rows that are not finite, two or more rows at (0, 0, 0), and far strays.

    A mesh keeps all its finite vertices: they lie unevenly, and may well repeat the origin.
    """
    kept = cloud.finite
    not_finite = len(cloud) - int(kept.sum())
    if cloud.faces is not None and len(cloud.faces):
        return Screening(kept, not_finite, 0, 0)
    zeros = ~cloud.points.any(axis=1)
    no_returns = int(zeros.sum()) if 1 < zeros.sum() < kept.sum() else 0
    if no_returns:
        kept &= ~zeros
    strays = np.flatnonzero(kept)[_repeated_strays(cloud.points[kept])]
    kept[strays] = False
    return Screening(kept, not_finite, no_returns, len(strays))


def screen_to_draw(cloud: PointCloud) -> Screening:
    """As `screen`, but strays that are many are the rest of a scene, such as a second block of a survey."""
    screening = screen(cloud)
    if screening.strays < max(BLOCK, BLOCK_SHARE * len(cloud)):
        return screening
    rows = np.flatnonzero(~screening.kept & cloud.finite & cloud.points.any(axis=1))
    rows = np.delete(rows, _repeated_strays(cloud.points[rows]))
    if len(np.unique(cloud.points[rows], axis=0)) < BLOCK:
        return screening
    screening.kept[rows] = True
    return screening._replace(strays=screening.strays - len(rows))


def _repeated_strays(points: np.ndarray) -> np.ndarray:
    """`find_strays`, with the copies of a point counted once, so that a marker such as -9999 is no part."""
    x, y, z = points.clip(-FARTHEST, FARTHEST).T
    keys = x + np.e * y + np.pi * z
    ordered = np.sort(keys)
    if not (ordered[GROUP - 1 :] == ordered[: 1 - GROUP]).any():
        return find_strays(points)
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    return np.flatnonzero(np.isin(copies, find_strays(points[firsts])))


def find_strays(points: np.ndarray) -> np.ndarray:
    """The rows of finite (N, 3) points that no chain of short steps links to the bulk or to a part near it.

    A wire or a pole is such a chain, however far it reaches. The result depends on neither the pose, the
    scale nor the order of the points. At most a tenth of them are strays.
    """
    inner = int(np.ceil(BULK * len(points)))
    if inner == len(points):
        return np.arange(0)
    points = points.clip(-FARTHEST, FARTHEST)
    bulk = np.ones(len(points), bool)
    for _ in range(4):  # strays drag the first centre, and are then left out of the next
        offsets = points - bulk @ points / bulk.sum()
        squares = np.einsum("ij,ij->i", offsets, offsets)
        radius = np.sqrt(np.partition(squares, inner - 1)[inner - 1])
        bulk = squares <= radius**2 * (1 + 1e-5)
        if squares.max() <= (REACH * radius) ** 2:  # nothing is far enough to drag it much
            break
    gap = radius * max(GAP, SPARSE / np.sqrt(len(points)))
    if radius == 0 or bulk.all():
        return np.arange(0)
    rim = np.flatnonzero(bulk & (squares >= max(radius - gap, 0) ** 2))
    outer = np.flatnonzero(~bulk)
    # A few points of the rim reach nearly all the others, which most often saves building a tree.
    reached = (cdist(offsets[outer], offsets[rim[:: 1 + len(rim) * len(outer) // PROBES]]) < gap).any(axis=1)
    apart = _unlinked(offsets, outer[~reached], np.concatenate([rim, outer[reached]]), gap)
    if len(apart) and (wider := min(SPACINGS * _spacing(offsets[bulk]), WIDEST * radius)) > gap:
        gap = wider
        apart = _unlinked(offsets, apart, np.delete(np.arange(len(points)), apart), gap)
    if len(apart) < GROUP:
        return apart
    crowded = KDTree(offsets[apart]).query(offsets[apart], [GROUP])[0][:, 0] < gap / 2
    parts = crowded & (squares[apart] < (REACH * radius) ** 2)
    return _unlinked(offsets, apart[~parts], apart[parts], gap)


def _spacing(bulk: np.ndarray) -> float:
    """The median distance from the outermost of these centred points to their nearest neighbours."""
    squares = np.einsum("ij,ij->i", bulk, bulk)
    edge = bulk[squares >= np.quantile(squares, BULK) * (1 - 1e-5)]
    return float(np.median(KDTree(bulk, 64, balanced_tree=False).query(edge, [2])[0]))


def _unlinked(points: np.ndarray, waiting: np.ndarray, linked: np.ndarray, gap: float) -> np.ndarray:
    """Those of the rows `waiting` that no chain of steps shorter than `gap` leads to from `linked`."""
    while len(waiting) and len(linked):
        tree = KDTree(points[linked], 64, balanced_tree=False, compact_nodes=False)
        near = tree.query(points[waiting], distance_upper_bound=gap)[0] < gap
        linked, waiting = waiting[near], waiting[~near]
    return waiting
