"""Follow a shape from one cloud to the next, by iterated closest points."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pcloud.geometry.voxels import voxelise

ROUNDS = 30
INERTIA = 0.02  # the weight with which each point holds its place, beside 1 for a matched one


class Follower:
    """Moves (n, 3) points of several bodies so that they cover each new cloud.

    A body is rigid, or with `bending` keeps its shape only over about that length.
    """

    def __init__(self, points: np.ndarray, bodies: np.ndarray, spacing: float, bending: float | None) -> None:
        self.points = points
        self._spacing = spacing
        self._steps = np.zeros_like(points)
        self._parts = [
            (rows, _patches(points[rows], bending))
            for rows in (np.flatnonzero(bodies == body) for body in np.unique(bodies))
        ]

    def follow(self, cloud: np.ndarray, reach: float) -> np.ndarray:
        """The points' new places. What lies farther than `reach` from all of them is passed over.

        Each point of the cloud seeks its nearest of ours, so that a hidden side pulls nowhere.
        """
        places = self.points + self._steps
        for scale in np.geomspace(reach, min(self._spacing, reach), ROUNDS):
            gaps, nearest = KDTree(places).query(cloud, distance_upper_bound=reach)
            near = np.isfinite(gaps)
            pulls = 1 / (1 + (gaps[near] / scale) ** 2) ** 2
            weights = np.bincount(nearest[near], pulls, len(places))
            sums = [np.bincount(nearest[near], pulls * axis, len(places)) for axis in cloud[near].T]
            targets = (np.stack(sums, 1) + INERTIA * places) / (weights + INERTIA)[:, None]
            for rows, patches in self._parts:
                # What nothing shows stays where it was last seen.
                goals = targets[rows] if weights[rows].any() else self.points[rows]
                places[rows] = _fit(self.points[rows], goals, weights[rows] + INERTIA, patches)
        self._steps = places - self.points
        self.points = places
        return places


def _patches(points: np.ndarray, bending: float | None) -> np.ndarray:
    """(P, n) how much each point belongs to each rigid patch."""
    if bending is None:
        return np.ones((1, len(points)))
    return np.exp(-cdist(voxelise(points, bending).centres, points, "sqeuclidean") / bending**2)


def _fit(points: np.ndarray, targets: np.ndarray, weights: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Each patch's best rigid motion, by Kabsch's method, blended."""
    middle = points.mean(0)
    points = points - middle
    targets = targets - middle
    shares = patches * weights
    shares /= shares.sum(1, keepdims=True)
    starts = shares @ points
    ends = shares @ targets
    products = (shares @ (points[:, :, None] * targets[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    # A trace of the identity keeps a line or a lone point from spinning.
    left, _, right = np.linalg.svd(products - starts[:, :, None] * ends[:, None] + 1e-12 * np.eye(3))
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    turns = left @ right
    shifts = ends - np.einsum("pi,pij->pj", starts, turns)
    blend = (patches / patches.sum(0)).T
    own = (blend @ turns.reshape(-1, 9)).reshape(-1, 3, 3)
    return middle + np.einsum("ni,nij->nj", points, own) + blend @ shifts
