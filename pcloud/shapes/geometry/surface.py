"""What each point of a prepared cloud knows: its tangent plane and its spectral coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud import ops
from pcloud.ops.spectral import TOLERANCE
from pcloud.ops.structures import exportable
from pcloud.shapes.geometry.frame import wall_frame
from pcloud.shapes.geometry.settings import GeometrySettings

# A symmetric 3 x 3 matrix is stored as xx, yy, zz, xy, xz, yz.
PACK = [0, 4, 8, 1, 2, 5]
UNPACK = [0, 3, 4, 3, 1, 5, 4, 5, 2]


@exportable
class Surface(NamedTuple):
    """A batch of clouds, each padded with zeros to `settings.points` rows."""

    points: Float[Tensor, "batch n 3"]
    planes: Float[Tensor, "batch n 6"]  # normal times normal, packed: no sign to choose
    spectrum: Float[Tensor, "batch n m"]
    lengths: Int[Tensor, " batch"]

    def select(self, items: Tensor | slice) -> "Surface":
        """Some of the clouds."""
        return Surface(*(part[items] for part in self))

    def pick(self, rows: Int[Tensor, "batch rows"]) -> "Surface":
        """Some of each cloud's points."""
        lengths = torch.full_like(self.lengths, rows.shape[1])
        return Surface(
            gather(self.points, rows), gather(self.planes, rows), gather(self.spectrum, rows), lengths
        )

    def to(self, device: torch.device, non_blocking: bool = False) -> "Surface":
        """The same surfaces on another device."""
        return Surface(*(part.to(device, non_blocking=non_blocking) for part in self))

    def turn(self, axes: Float[Tensor, "batch 3 3"]) -> "Surface":
        """The same surfaces in coordinates along orthonormal `axes`, given as columns."""
        return self._replace(points=self.points @ axes, planes=turn_planes(self.planes, axes))


class Description(NamedTuple):
    """What `describe` finds."""

    surface: Surface
    graph: ops.KnnGraph
    axes: Float[Tensor, "batch 3 3"]  # as columns: the prepared points times these are the surface's


def turn_planes(planes: Float[Tensor, "batch n 6"], axes: Float[Tensor, "batch 3 3"]) -> Tensor:
    """`axes^T P axes` for each packed matrix P, as one 6 x 6 product per cloud."""
    products = torch.einsum("bik,bjl->bijkl", axes, axes).reshape(-1, 9, 9)[..., PACK]
    return planes @ (torch.eye(6, dtype=axes.dtype)[UNPACK].T @ products)


def describe(clouds: Sequence[np.ndarray], settings: GeometrySettings, spectral: bool = True) -> Description:
    """The surfaces of clouds that come from `prepare`, and the graph that they were read from.

    The spectrum takes most of the time. Without `spectral`, it is zeros.
    """
    lengths = torch.tensor([len(cloud) for cloud in clouds])
    padded = np.stack([np.pad(cloud, [(0, settings.points - len(cloud)), (0, 0)]) for cloud in clouds])
    points = torch.from_numpy(padded)
    graph = ops.knn_graph(points, settings.k, settings.backend, lengths=lengths, weighting=settings.weighting)
    spectrum = torch.zeros(*points.shape[:2], settings.m)
    if spectral:
        spectrum = ops.spectral_coordinates(
            graph,
            settings.m,
            normalised=settings.normalised,
            signs=settings.signs,
            tolerance=settings.tolerance
            if settings.pose == "upright"
            else min(settings.tolerance, TOLERANCE),
        ).vectors
    planes = ops.tangent_planes(points, graph).float()
    surface = Surface(points.float(), planes, spectrum.float(), lengths)
    if settings.pose == "upright":
        return Description(surface, graph, torch.eye(3).expand(len(clouds), 3, 3))
    full = planes[..., UNPACK].unflatten(-1, (3, 3)).double().numpy()
    axes = torch.from_numpy(wall_frame(padded, full)).float()
    return Description(surface.turn(axes), graph, axes)


def gather(values: Float[Tensor, "batch n channels"], indices: Int[Tensor, "batch ..."]) -> Tensor:
    """`values[b, indices[b]]` for each cloud b, as one fast row copy."""
    batch, rows, channels = values.shape
    firsts = torch.arange(batch, device=indices.device).view(-1, *[1] * (indices.ndim - 1)) * rows
    picked = values.reshape(-1, channels).index_select(0, (indices + firsts).flatten())
    return picked.view(*indices.shape, channels)
