"""Classes that a survey defines by height over the ground, such as low, medium and high vegetation."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import KDTree

from pcloud.errors import InputError

SUPPORT = 6  # ground points that the terrain under a point is interpolated from
REACH = 15.0  # metres; with no ground as near as this, the network's own choice stands


@dataclass
class Strata:
    """The network says which points are of these classes, and their height then says of which one.

    Args:
        ground: the id of the ground.
        classes: ids, from the lowest class to the highest.
        heights: metres over the predicted ground at which each class gives way to the next.
    """

    ground: int
    classes: list[int]
    heights: list[float]

    def check(self, ids: Collection[int]) -> None:
        """Refuse strata that do not fit a model of these classes."""
        named = [self.ground, *self.classes]
        if len(set(named)) < len(named) or not set(named) <= set(ids):
            raise InputError(
                f"model.strata must name different classes among {', '.join(map(str, ids))}, not {named}; "
                "change it, or set it to null"
            )
        if len(self.heights) != len(self.classes) - 1 or not all(a < b for a, b in pairwise(self.heights)):
            raise InputError("strata.heights must rise, with one between each two of strata.classes")

    def apply(self, points: np.ndarray, scores: np.ndarray, ids: list[int]) -> None:
        """Give the strata's joint probability to the one that each point lies in, where one of them leads."""
        columns = np.array([ids.index(label) for label in self.classes])
        leading = scores.argmax(1)
        ground = points[leading == ids.index(self.ground)]
        rows = np.flatnonzero(np.isin(leading, columns))
        if len(ground) == 0 or len(rows) == 0:
            return
        distances, nearest = KDTree(ground[:, :2], balanced_tree=False).query(
            points[rows, :2], [*range(1, min(SUPPORT, len(ground)) + 1)], workers=torch.get_num_threads()
        )
        weights = (distances + 0.05) ** -2
        near = distances[:, 0] < REACH
        heights = points[rows, 2] - (ground[nearest, 2] * weights).sum(1) / weights.sum(1)
        rows, heights = rows[near], heights[near]
        joint = scores[rows[:, None], columns].sum(1)
        scores[rows[:, None], columns] = 0
        scores[rows, columns[np.searchsorted(self.heights, heights)]] = joint
