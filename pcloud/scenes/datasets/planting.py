"""Generated trees and hedges that are dense enough to pass for roofs, set into a crop of a real survey."""

import numpy as np
from scipy.spatial import KDTree

from pcloud.scenes.datasets.crops import Labelled, joined
from pcloud.scenes.datasets.relief import Random, log_uniform

LOWEST = 1.0  # metres; a crown ends so far above the ground


def plant_trees(crop: Labelled, ground: int, tree: int, returns: slice | None, random: Random) -> Labelled:
    """The crop with crowns over some of its ground. `returns` are that input's columns."""
    points = crop.scene.points
    open_ground = np.flatnonzero(crop.labels == ground)
    if len(open_ground) == 0:
        return crop
    area = np.ptp(points[:, :2], axis=0).prod()
    groves = [_grove(points[open_ground], area, random) for _ in range(random.integers(1, 6))]
    x, y, floor, radius, height, boxiness = np.concatenate(groves).T
    distances, nearest = KDTree(np.stack([x, y], 1)).query(points[open_ground, :2])
    lumps = np.sin(points[open_ground, :2] @ random.normal(0, 1.5, (2, 6)) + random.uniform(0, 7, 6)).mean(1)
    outwards = (distances / radius[nearest] * (1 + 0.4 * lumps)).clip(0, 1)
    rise = height[nearest] * (1 - outwards ** boxiness[nearest]) ** 0.6
    rise += lumps * random.uniform(0.2, 1.5) - random.exponential(log_uniform((0.08, 0.8), random), len(rise))
    crown = floor[nearest] + rise
    hit = (outwards < 1) & (crown > points[open_ground, 2] + LOWEST)
    hit &= random.random(len(hit)) < random.uniform(0.8, 1.1)
    rows = open_ground[hit]
    leaves = crop.take(rows)
    leaves.scene.points[:, 2] = crown[hit]
    leaves.labels[:] = tree
    passing = random.random(len(rows)) < 0.5 * random.random() ** 2  # these pulses reach the ground too
    kept = np.ones(len(points), bool)
    kept[rows[~passing]] = False
    if returns:
        echoes = leaves.scene.inputs[:, returns]
        echoes[:, 1] = 0
        echoes[:, 2] = echoes[:, 0] * (passing | (random.random(len(rows)) < 0.3 * random.random()))
    return joined(crop.take(kept), leaves)


def _grove(ground: np.ndarray, area: float, random: Random) -> np.ndarray:
    """Alike plants, scattered or in a row. Each has x, y and z, a radius, a height and how boxy it is."""
    if random.random() < 0.4:
        radius = random.uniform(0.6, 2)
        angle = random.uniform(0, np.pi)
        steps = np.arange(0, random.uniform(5, 50), radius / 2)[:, None] * [np.cos(angle), np.sin(angle)]
        places = ground[random.integers(len(ground)), :2] + steps
        floors = ground[KDTree(ground[:, :2]).query(places)[1], 2]
        sizes = np.tile([radius, random.uniform(1.8, 6), random.uniform(2, 6)], (len(places), 1))
        return np.column_stack([places, floors, sizes])
    radius = log_uniform((1, 7), random)
    count = min(1 + int(area * random.uniform(0, 0.06) / (np.pi * radius**2)), 300)
    typical = np.array([radius, 1 + radius * random.uniform(0.8, 3.5), random.uniform(1, 3)])
    sizes = typical * random.uniform(0.7, 1.3, (count, 3))
    return np.column_stack([ground[random.integers(len(ground), size=count)], sizes])
