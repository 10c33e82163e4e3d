"""Terraces and cliff tops that a network took for roofs: one can walk onto them from the ground."""

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pcloud.geometry.voxels import cells_of, keys_of
from pcloud.ops import knn_graph
from pcloud.scenes.geometry.heights import lowest_points

COLUMN = 1.0  # metres
AROUND = 8  # neighbours of a column
KERB = 0.3  # metres of rise that one can walk up, and
GRADIENT = 0.1  # so many more for each metre of the way
LONGEST = 5.0  # metres between neighbours; across a wider gap a wall may hide
OPEN = 0.3  # the least share of its edge along which a terrace meets the ground; the rest drops away
SIZE = 0.25  # of that ground, at least, against the terrace


def terraces(points: np.ndarray, roofs: np.ndarray) -> np.ndarray:
    """Which of (N, 3) points are ground after all, if those in `roofs` seem buildings and the others ground.

    The highest points of columns form smooth surfaces. A roof joins the ground where enough of its edge runs
    level into ground. A small patch of ground does not count: it may be a part of the roof that was missed.
    """
    if roofs.all() or not roofs.any():
        return np.zeros(len(points), bool)
    keys, columns = np.unique(keys_of(cells_of(points[:, :2], COLUMN)), return_inverse=True)
    tops = -lowest_points(columns, -points, len(keys))
    built = np.bincount(columns, roofs & (points[:, 2] == tops[columns, 2])) > 0
    graph = knn_graph(torch.from_numpy(tops * [1, 1, 0]), AROUND)
    starts = np.arange(len(keys)).repeat(graph.indices.shape[1])
    ends = graph.indices.numpy().ravel()
    ways = graph.distances.numpy().ravel()
    rises = (tops[ends, 2] - tops[starts, 2]) / (KERB + GRADIENT * ways)
    level = (np.abs(rises) <= 1) & (ways < LONGEST)
    alike = level & (built[starts] == built[ends])
    links = coo_array((np.ones(alike.sum(), bool), (starts[alike], ends[alike])), (len(keys),) * 2)
    count, surfaces = connected_components(links, directed=False)
    sizes = np.bincount(surfaces)
    own, other = surfaces[starts], surfaces[ends]
    edge = built[starts] & (own != other)
    drops = np.bincount(own[edge & (rises < -1)], minlength=count)
    meeting = edge & level & (sizes[other] >= SIZE * sizes[own])
    joined = np.bincount(own[meeting], minlength=count) > OPEN / (1 - OPEN) * drops
    return roofs & joined[surfaces[columns]]
