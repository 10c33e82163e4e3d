"""From a user's cloud or mesh to a bounded number of points in the unit ball."""

from typing import NamedTuple

import numpy as np
import torch

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.geometry.axes import turn_upright
from pcloud.geometry.meshes import sample_surface
from pcloud.geometry.strays import find_strays, screen
from pcloud.ops import farthest_points
from pcloud.shapes.geometry.frame import GENERIC, anchor_frame
from pcloud.shapes.geometry.settings import GeometrySettings

CANDIDATES = 2**17  # thinning takes time in proportion to this, whatever the size of the cloud


class Prepared(NamedTuple):
    """Points ready for `describe`, in an order that does not depend on the input's."""

    points: np.ndarray  # (n, 3) float64, centred, the farthest at distance 1
    rows: np.ndarray | None  # (n,) each one's row in the input; None if sampled from a mesh
    whole: np.ndarray  # (finite rows, 3) all of the input, strays too, in its order, moved as `points` were


def prepare(
    cloud: PointCloud, settings: GeometrySettings, up: str = "z", kept: np.ndarray | None = None
) -> Prepared:
    """Set strays aside, sample a mesh, normalise, sort, and thin to `settings.points`.

    Points are sorted by their distance from the centroid, which neither pose nor order can change.
    Thinning is farthest-point sampling from the first of them. Evenly spaced points of the order
    would be cheaper, but rounding reorders close ones, so that only bounds a huge cloud's candidates.

    Args:
        kept: the (N,) mask of `screen(cloud)`, if that is at hand.

    Raises:
        InputError: no row is finite.
    """
    rows = np.flatnonzero(cloud.finite)
    if len(rows) == 0:
        raise InputError(f"none of the {len(cloud)} points has finite coordinates")
    samples = sample_surface(cloud, settings.points)
    # A mesh's vertices follow its samples, and are moved along with them.
    moved = cloud.points[rows] if samples is None else np.vstack([samples, cloud.points[rows]])
    if samples is None:
        shape = np.flatnonzero((screen(cloud).kept if kept is None else kept)[rows])
    else:
        shape = np.delete(np.arange(len(samples)), find_strays(samples))
    moved = _into_unit_ball(turn_upright(moved, up), shape)
    if settings.pose == "invariant":
        moved = moved @ anchor_frame(moved[shape])
    points = moved[shape]

    # The small tilt separates points that symmetry puts at one distance from the centroid.
    order = np.argsort(-np.sqrt(np.einsum("ij,ij->i", points, points)) - points @ (0.01 * GENERIC))
    if len(order) > (most := max(CANDIDATES, settings.points)):
        order = order[np.arange(most) * len(order) // most]
    if len(order) > settings.points:
        priority = -torch.arange(len(order))
        picked = farthest_points(torch.from_numpy(points[order]), settings.points, priority=priority)
        order = order[np.sort(picked.numpy())]
    order = shape[order]
    moved = _into_unit_ball(moved, order)
    return Prepared(moved[order], rows[order] if samples is None else None, moved[-len(rows) :])


def _into_unit_ball(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Shift and scale all the points, so that `rows` of them are centred and reach to distance 1."""
    axes = np.subtract(points.T, points[rows[0], :, None], order="C")  # exact for equal points, unlike a mean
    axes /= np.abs(axes.take(rows, 1)).max() or 1.0
    axes -= axes.take(rows, 1).mean(axis=1, keepdims=True)
    axes /= np.sqrt(np.square(axes.take(rows, 1)).sum(0).max()) or 1.0
    return np.ascontiguousarray(axes.T)
