"""A scene as seen from above: which of its points shows in each pixel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from pcloud.geometry.axes import turn_upright

EMPTY = -1
FINEST = 960  # pixels along the longer side
COARSER = (1, 1.5, 2, 3, 4, 6, 8, 12, 16)  # the pixel sizes that are tried, in finest pixels
LONELY = 0.4  # if a larger share of pixels had one point only, the ground would speckle every tree and roof
SAMPLE = 200_000
CHUNK = 2**18
WALL_SHOWN = 0.75  # the share of a room's height that is left when its ceiling is cut away


class View(NamedTuple):
    """The highest point of each pixel."""

    rows: np.ndarray  # (height, width) rows of the cloud, or `EMPTY`; y ascends with the first axis
    pixel: float  # a pixel's side in the cloud's units
    cut: bool  # whether a ceiling was cut away

    def of(self, values: np.ndarray, empty: int) -> np.ndarray:
        """The image of (N,) whole numbers."""
        return np.where(self.rows == EMPTY, empty, values[self.rows].astype(np.int64))


def view_from_above(points: np.ndarray, up: str = "z") -> View:
    """Rasterise (N, 3) points, of which one at least is finite. Far strays and a ceiling are left out."""
    finite = np.flatnonzero(np.isfinite(points).all(axis=1))
    sample = turn_upright(points[finite[:: -(-len(finite) // SAMPLE)]], up)
    inner = np.percentile(sample[:, :2], [1, 99], axis=0)
    margin = 0.15 * np.ptp(inner, axis=0).max()
    low = np.maximum(sample[:, :2].min(axis=0), inner[0] - margin)
    span = np.minimum(sample[:, :2].max(axis=0), inner[1] + margin) - low
    pixel = float(span.max() / FINEST) or 1.0
    ceiling = _ceiling(sample)

    def placed(pixel: float) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray]]:
        """The rows, pixels and heights of the visible points, a chunk at a time to keep memory small."""
        for first in range(0, len(finite), CHUNK):
            rows = finite[first : first + CHUNK]
            x, y, z = turn_upright(points[rows], up).T
            x, y = x - low[0], y - low[1]
            shown = (x >= 0) & (x <= span[0]) & (y >= 0) & (y <= span[1]) & (z <= ceiling)
            yield rows[shown], tuple((axis[shown] / pixel).astype(np.intp) for axis in (y, x)), z[shown]

    def canvas(pixel: float, fill: float) -> np.ndarray:
        return np.full((span[::-1] / pixel).astype(int) + 1, fill)

    if len(finite) < 4 * FINEST**2:  # more fill the finest pixels
        counts = canvas(pixel, 0)
        for _, pixels, _ in placed(pixel):
            np.add.at(counts.reshape(-1), np.ravel_multi_index(pixels, counts.shape), 1)
        pixel *= _coarsening(counts)
    top = canvas(pixel, -np.inf)
    image = canvas(pixel, EMPTY)
    for rows, pixels, heights in placed(pixel):
        flat = np.ravel_multi_index(pixels, top.shape)
        np.maximum.at(top.reshape(-1), flat, heights)
        highest = heights == top.flat[flat]
        image.flat[flat[highest]] = rows[highest]
    gaps, nearest = distance_transform_edt(image == EMPTY, return_indices=True)
    return View(np.where(gaps <= 1, image[tuple(nearest)], EMPTY), pixel, bool(np.isfinite(ceiling)))


def _coarsening(counts: np.ndarray) -> float:
    """The least factor by which pixels must grow until most hold several points."""
    y, x = np.nonzero(counts)
    for factor in COARSER:
        pixels = np.ravel_multi_index(((y / factor).astype(int), (x / factor).astype(int)), counts.shape)
        merged = np.bincount(pixels, counts[y, x])
        if np.count_nonzero(merged == 1) <= LONELY * np.count_nonzero(merged):
            break
    return factor


def _ceiling(points: np.ndarray) -> float:
    """The height to cut a room at, or infinity outdoors. Most of a room has a level top over a floor."""
    floor, roof = np.percentile(points[:, 2], [1, 99])
    plan = points[:, :2] - points[:, :2].min(axis=0)
    side = int(np.clip(np.sqrt(len(points) / 20), 1, 40))
    cells = (plan / (plan.max() or 1.0) * (side - 1e-6)).astype(int) @ np.array([side, 1])
    height = roof - floor
    # A dense layer at the top, which the crowns of a forest do not form.
    covered = np.bincount(cells, points[:, 2] > roof - 0.1 * height) > 0.15 * np.bincount(cells)
    hollow = np.bincount(cells, points[:, 2] < floor + 0.5 * height) > 0
    indoors = np.count_nonzero(covered & hollow) > 0.5 * len(np.unique(cells))
    return floor + WALL_SHOWN * height if indoors else np.inf
