"""Each point's height above the ground that a model has found."""

import numpy as np

from pcloud.io.crs import Units
from pcloud.scenes.geometry.terrain import Terrain
from pcloud.scenes.standard import GROUND


def heights_above_ground(
    points: np.ndarray, labels: np.ndarray, units: Units, rows: np.ndarray
) -> np.ndarray:
    """(N,) in the unit of z, for the `rows` of a mask over points with z up. The others get NaN."""
    points = points * (units.horizontal, units.horizontal, 1)
    terrain = Terrain(points[labels == GROUND])
    heights = np.full(len(points), np.nan, np.float32)
    heights[rows] = points[rows, 2] - terrain.at(points[rows, :2])
    return heights
