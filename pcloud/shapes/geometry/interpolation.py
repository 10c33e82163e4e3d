"""Carry what a surface knows to points that thinning left out."""

import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor

from pcloud.shapes.geometry.surface import Surface

NEAREST = 6
TOUCHING = 1e-3  # in radii of the shape; it keeps the weights finite, and steady under rounding


def interpolate(surface: Surface, points: Float[Tensor, "n 3"]) -> Surface:
    """Any points as a surface of their own, with the planes and spectrum of a batch of one.

    Inverse-square weights fade out at the first neighbour left out, so ties do not count. A point
    of the surface itself keeps its values.
    """
    known = int(surface.lengths[0])
    found = KDTree(surface.points[0, :known].numpy()).query(points.numpy(), NEAREST + 1)
    distances, rows = map(torch.from_numpy, found)  # missing neighbours are infinitely far
    weights = 1 / (distances.square() + TOUCHING**2)
    weights = weights[:, :-1] - weights[:, -1:] * (1 - 1e-6)
    weights = (weights / weights.sum(1, keepdim=True)).float()[:, None]
    rows = rows[:, :-1].clamp(max=known - 1)
    planes, spectrum = ((weights @ part[0, rows])[:, 0] for part in (surface.planes, surface.spectrum))
    return Surface(points[None], planes[None], spectrum[None], torch.tensor([len(points)]))
