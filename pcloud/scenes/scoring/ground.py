"""Measures of ground and buildings that hold across surveys, whatever else their classes mean.

Each takes (N,) true LAS classes and labels, and gives a share from 0 to 1, or NaN where it does not apply.
"""

import math

import numpy as np
from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator
from scipy.spatial import QhullError

from pcloud.scenes.standard import BUILDING, GROUND

# Noise, water, overlap, bridges, and the structures and artefacts of national surveys.
UNSCORED = (7, 9, 12, 17, 18, 26, 64, 65, 66, 67)
OFF_THE_GROUND = 1.0  # metres


def ground_missed(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share of the ground that is not called ground."""
    return _share(labels[truth == GROUND] != GROUND)


def false_ground(points: np.ndarray, truth: np.ndarray, labels: np.ndarray) -> float:
    """Of what is called ground, the share more than 1 m off a triangulation of the true ground.

    Many surveys label only part of their ground, so classes alone cannot tell. `points` is (N, 3), in metres.
    """
    ground = points[truth == GROUND]
    if len(ground) == 0:
        return math.nan
    called = (labels == GROUND) & _scored(truth)
    off = called & (truth != GROUND)
    if off.any():
        off[off] = np.abs(points[off, 2] - _heights(ground, points[off, :2])) > OFF_THE_GROUND
    return _share(off[called])


def building_iou(truth: np.ndarray, labels: np.ndarray) -> float:
    """The intersection over union of buildings, in a survey that has some."""
    true = truth == BUILDING
    called = (labels == BUILDING) & _scored(truth)
    return _share((true & called)[true | called]) if true.any() else math.nan


def invented_buildings(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share of points that are called building, in a survey that has none."""
    return math.nan if BUILDING in truth else _share(labels[_scored(truth)] == BUILDING)


def total_error(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share of points on the wrong side of ground and not ground, as in the ISPRS filter test."""
    return _share(((truth == GROUND) != (labels == GROUND))[_scored(truth)])


def _scored(truth: np.ndarray) -> np.ndarray:
    return ~np.isin(truth, UNSCORED)


def _share(mask: np.ndarray) -> float:
    return float(mask.mean()) if len(mask) else math.nan


def _heights(ground: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """On SciPy's triangulation, which no prediction uses; outside it, the nearest ground point's height."""
    vertices = ground[:, :2] - ground[0, :2]  # Qhull drops points at map coordinates
    xy = xy - ground[0, :2]
    try:
        heights = LinearNDInterpolator(vertices, ground[:, 2])(xy)
    except QhullError:  # the ground has no area
        heights = np.full(len(xy), np.nan)
    outside = np.isnan(heights)
    heights[outside] = NearestNDInterpolator(vertices, ground[:, 2])(xy[outside])
    return heights
