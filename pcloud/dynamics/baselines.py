"""Rules without learning that a model must beat. Each yields the free particles' places, step by step."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from pcloud.dynamics.geometry.clusters import clusters_of

GRIPPED = 0.6  # the mean of the unit vectors from its contacts to a gripped cluster's centroid is shorter
HANDLES = 4  # driven particles that each free one follows: two at either end of a rope


def touch_rule(free: np.ndarray, driven: np.ndarray, contact: float, up: int = 2) -> Iterator[np.ndarray]:
    """What the robot touches moves with it: wholly if it is gripped, and horizontally if it is pushed.

    Args:
        free: (N, D) places at the start. Those within twice `contact` of each other form a cluster.
        driven: (T + 1, M, D) places, from the start on.
        contact: the distance at which a driven particle touches.
        up: the vertical axis of a 3-D scene.
    """
    clusters = clusters_of(free, 2 * contact)
    horizontal = np.arange(free.shape[1]) != (up if free.shape[1] == 3 else -1)
    for before, after in pairwise(driven):
        distances, nearest = KDTree(before).query(free, distance_upper_bound=contact)
        touched = np.isfinite(distances)
        free = free.copy()
        for cluster in np.unique(clusters[touched]):
            members = clusters == cluster
            touching = nearest[members & touched]
            step = (after - before)[touching].mean(0)
            inwards = (free[members].mean(0) - before[touching]) * horizontal
            normal = (inwards / np.linalg.norm(inwards, axis=1, keepdims=True).clip(min=1e-12)).mean(0)
            if np.linalg.norm(normal) < GRIPPED:
                free[members] += step
            elif step @ normal > 0:
                free[members] += step * horizontal
        yield free


def interpolation(free: np.ndarray, driven: np.ndarray) -> Iterator[np.ndarray]:
    """Each particle shifts as its nearest driven ones do, weighted by inverse distance at the start."""
    if driven.shape[1] == 0:
        yield from [free] * (len(driven) - 1)
        return
    distances, handles = KDTree(driven[0]).query(free, [*range(1, min(HANDLES, driven.shape[1]) + 1)])
    weights = 1 / distances.clip(min=1e-12)
    weights /= weights.sum(1, keepdims=True)
    for places in driven[1:]:
        yield free + np.einsum("nk,nkd->nd", weights, (places - driven[0])[handles])
