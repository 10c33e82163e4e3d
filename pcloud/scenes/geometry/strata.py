"""Classes that a survey defines by height over the ground, such as low, medium and high vegetation."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import KDTree

from pcloud.errors import InputError
from pcloud.scenes.geometry.terraces import terraces
from pcloud.scenes.geometry.terrain import Terrain

SUPPORT = 6  # ground points that the terrain under a point is interpolated from
REACH = 15.0  # metres; with no ground as near as this, the network's own choice stands
CLOSE = 3.0  # metres; farther from the ground, the terrain is too unsure for a point to join it


@dataclass
class Strata:
    """The network says which points are of these classes, and their height then says of which one.

    Args:
        ground: the id of the ground.
        classes: ids, from the lowest class to the highest.
        heights: metres over the predicted ground at which each class gives way to the next.
        triangulate: measure them over a triangulation of the ground, which is faster, and exact on slopes.
            Otherwise the terrain is a weighted mean of the nearest ground points.
        tolerance: if above zero, points of these classes that lie within so many metres of the terrain,
            with ground close by, become ground.
        building: the id of buildings, if those that the ground runs level into are to join it first, as
            terraces and cliff tops.
    """

    ground: int
    classes: list[int]
    heights: list[float]
    triangulate: bool = False
    tolerance: float = 0.0
    building: int | None = None

    def check(self, ids: Collection[int]) -> None:
        """Refuse strata that do not fit a model of these classes."""
        named = [self.ground, *self.classes, *([] if self.building is None else [self.building])]
        if len(set(named)) < len(named) or not set(named) <= set(ids):
            raise InputError(
                f"model.strata must name different classes among {', '.join(map(str, ids))}, not {named}; "
                "change it, or set it to null"
            )
        if len(self.heights) != len(self.classes) - 1 or not all(a < b for a, b in pairwise(self.heights)):
            raise InputError("strata.heights must rise, with one between each two of strata.classes")
        if not 0 <= self.tolerance < np.inf:
            raise InputError(f"strata.tolerance must be 0 or more metres, not {self.tolerance}")

    def apply(self, points: np.ndarray, scores: np.ndarray, ids: list[int]) -> None:
        """Give the strata's joint probability to the one that each point lies in, where one of them leads."""
        if self.building is not None:
            _join_terraces(points, scores, ids.index(self.ground), ids.index(self.building))
        columns = np.array([ids.index(label) for label in self.classes])
        leading = scores.argmax(1)
        ground = points[leading == ids.index(self.ground)]
        rows = np.flatnonzero(np.isin(leading, columns))
        if len(ground) == 0 or len(rows) == 0:
            return
        terrain = Terrain(ground) if self.triangulate else _NearestGround(ground)
        heights = points[rows, 2] - terrain.at(points[rows, :2], REACH)
        near = ~np.isnan(heights)
        rows, heights = rows[near], heights[near]
        chosen = columns[np.searchsorted(self.heights, heights)]
        if self.tolerance > 0:
            low = np.flatnonzero(np.abs(heights) <= self.tolerance)
            close = ~np.isnan(terrain.at(points[rows[low], :2], CLOSE))
            chosen[low[close]] = ids.index(self.ground)
        joint = scores[rows[:, None], columns].sum(1)
        scores[rows[:, None], columns] = 0
        scores[rows, chosen] += joint


def _join_terraces(points: np.ndarray, scores: np.ndarray, ground: int, building: int) -> None:
    leading = scores.argmax(1)
    rows = np.flatnonzero((leading == ground) | (leading == building))
    rows = rows[terraces(points[rows], leading[rows] == building)]
    scores[rows, ground] += scores[rows, building]
    scores[rows, building] = 0


class _NearestGround:
    """A terrain by inverse distance weighting, with the `at` of `Terrain`."""

    def __init__(self, ground: np.ndarray) -> None:
        self.heights = ground[:, 2]
        self.tree = KDTree(ground[:, :2], balanced_tree=False)

    def at(self, xy: np.ndarray, reach: float) -> np.ndarray:
        ranks = [*range(1, min(SUPPORT, len(self.heights)) + 1)]
        distances, nearest = self.tree.query(xy, ranks, workers=torch.get_num_threads())
        weights = (distances + 0.05) ** -2
        heights = (self.heights[nearest] * weights).sum(1) / weights.sum(1)
        return np.where(distances[:, 0] < reach, heights, np.nan)
