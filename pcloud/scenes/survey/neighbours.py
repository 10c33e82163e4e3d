"""Which files of one coordinate system are parts of one survey, and may borrow points from each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

OVERLAP = 0.25  # of the smaller file; tiles with a buffer share less, and two epochs of a place share more


class Footprint(NamedTuple):
    """Where a file's points lie, seen from above."""

    low: np.ndarray  # (2,) in the file's unit
    high: np.ndarray
    cells: np.ndarray  # the `cell_ids` of those that are occupied


def surveys_among(footprints: Sequence[Footprint], reach: float) -> tuple[list[list[int]], list[int]]:
    """Sets of files that a chain of gaps of at most `reach` joins, and the files that overlap another.

    Each of the latter is a set of its own.
    """
    lows = np.array([footprint.low for footprint in footprints])
    highs = np.array([footprint.high for footprint in footprints])
    pairs = []
    overlapping = np.zeros(len(footprints), bool)
    for one, footprint in enumerate(footprints):
        gaps = np.maximum(lows[:one] - footprint.high, footprint.low - highs[:one])
        for other in np.flatnonzero((gaps <= reach).all(axis=1)).tolist():
            if _overlap(footprint, footprints[other]):
                overlapping[[one, other]] = True
            pairs.append((one, other))
    ends = np.array([pair for pair in pairs if not overlapping[[*pair]].any()], np.int64).reshape(-1, 2)
    links = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(footprints), len(footprints)))
    count, survey_of = connected_components(links, directed=False)
    surveys = [np.flatnonzero(survey_of == survey).tolist() for survey in range(count)]
    return surveys, np.flatnonzero(overlapping).tolist()


def _overlap(one: Footprint, other: Footprint) -> bool:
    """Bounds alone would mistake a slanted seam for an overlap, and cells alone the seam of small files."""
    common = np.minimum(one.high, other.high) - np.maximum(one.low, other.low)
    smaller = min(np.prod(one.high - one.low), np.prod(other.high - other.low))
    if common.min() < 0 or np.prod(common) < OVERLAP * smaller:
        return False
    shared = len(np.intersect1d(one.cells, other.cells, assume_unique=True))
    return shared > OVERLAP * min(len(one.cells), len(other.cells))
