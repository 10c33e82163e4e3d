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
    count = clusters.max(initial=0) + 1
    horizontal = np.arange(free.shape[1]) != (up if free.shape[1] == 3 else -1)
    for before, after in pairwise(driven):
        distances, nearest = KDTree(before).query(free, distance_upper_bound=contact)
        touched = np.isfinite(distances)
        owners, touching = clusters[touched], nearest[touched]
        steps = _means((after - before)[touching], owners, count)
        inwards = (_means(free, clusters, count)[owners] - before[touching]) * horizontal
        normals = _means(
            inwards / np.linalg.norm(inwards, axis=1, keepdims=True).clip(min=1e-12), owners, count
        )
        gripped = np.linalg.norm(normals, axis=1, keepdims=True) < GRIPPED
        pushed = (steps * normals).sum(1, keepdims=True) > 0
        free = (free + (steps * (gripped | (pushed & horizontal)))[clusters]).astype(free.dtype)
        yield free


def _means(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Zero for a group without rows."""
    sums = np.column_stack([np.bincount(groups, column, count) for column in values.T])
    return sums / np.bincount(groups, minlength=count).clip(min=1)[:, None]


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
