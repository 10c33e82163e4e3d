"""A scene as voxels of rising size, each level with its neighbour graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.geometry.scene import heights
from pcloud.geometry.scene.inputs import ScenePoints, input_channels
from pcloud.geometry.scene.settings import SceneSettings
from pcloud.geometry.scene.voxels import Voxels, voxelise
from pcloud.ops import Edges, KnnGraph, knn_graph, spectral_coordinates, tangent_planes

OFFSET_CHANNELS = 3
EDGE_CHANNELS = 4
SHAPE_CHANNELS = 9


class Level(NamedTuple):
    """One size of voxel. Its members are the points, or the voxels of the level below."""

    parents: Int[Tensor, " members"]
    offsets: Float[Tensor, "members 3"]  # from the parent's centre, in voxels
    positions: Float[Tensor, "voxels 3"]  # in voxels of the coarsest level
    shapes: Float[Tensor, "voxels channels"]
    spectrum: Float[Tensor, "voxels m"]
    edges: Edges
    sizes: tuple[int, ...]  # the voxels of each scene in a batch


class Pyramid(NamedTuple):
    """A scene model's input: one scene, or several, one after another."""

    features: Float[Tensor, "points channels"]
    levels: list[Level]

    def to(self, device: torch.device | str) -> "Pyramid":
        """The same on `device`."""
        levels = [Level(*(part.to(device) for part in level[:-1]), level.sizes) for level in self.levels]  # type: ignore
        return Pyramid(self.features.to(device), levels)

    @staticmethod
    def join(pyramids: Sequence["Pyramid"]) -> "Pyramid":
        """A batch."""
        levels = []
        for own in zip(*(pyramid.levels for pyramid in pyramids), strict=True):
            parents, *tensors, edges, sizes = zip(*own, strict=True)
            firsts = np.cumsum([0, *map(sum, sizes[:-1])]).tolist()
            parents = torch.cat([part + first for part, first in zip(parents, firsts, strict=True)])
            levels.append(Level(parents, *map(torch.cat, tensors), Edges.join(edges), sum(sizes, ())))  # type: ignore
        return Pyramid(torch.cat([pyramid.features for pyramid in pyramids]), levels)


def point_channels(settings: SceneSettings) -> int:
    """The width of `Pyramid.features`."""
    return heights.CHANNELS + input_channels(settings.inputs)


def build_pyramid(scene: ScenePoints, settings: SceneSettings, spectral: bool = True) -> Pyramid:
    """The pyramid of a scene, a tile or a crop. Without `spectral`, its spectrum is zeros."""
    features = np.concatenate([heights.heights(scene.points, settings.voxels[0]), scene.inputs], 1)
    levels, members = [], scene.points
    for size in settings.voxels:
        voxels = voxelise(members, size)
        graph = knn_graph(torch.from_numpy(voxels.centres / size), settings.k, settings.backend)
        levels.append(_level(members, voxels, graph, size, settings))
        members = voxels.centres
    if spectral:
        spectrum = spectral_coordinates(graph, settings.m, tolerance=1e-3).vectors.float()
        for number in reversed(range(len(levels))):
            levels[number] = levels[number]._replace(spectrum=spectrum)
            spectrum = spectrum[levels[number].parents] if number else spectrum
    return Pyramid(torch.from_numpy(np.ascontiguousarray(features)), levels)


def _level(
    members: np.ndarray, voxels: Voxels, graph: KnnGraph, size: float, settings: SceneSettings
) -> Level:
    centres = torch.from_numpy(voxels.centres / size)
    distances = graph.distances.float()
    graph.weights = graph.weights.float()
    planes = tangent_planes(centres, graph)
    # Far neighbours are drawn in, so that a stray point's edges are as small as any.
    shrink = 2 / (2 + distances[..., None])
    steps = (centres[graph.indices] - centres[:, None]).float()
    edges = torch.cat([steps, distances[..., None] - 1], 2) * shrink
    if settings.edges == "inv":
        x, y, z = steps.unbind(2)
        p = planes[:, None].unbind(2)
        off = (
            (p[0] * x * x + p[1] * y * y + p[2] * z * z + 2 * (p[3] * x * y + p[4] * x * z + p[5] * y * z))
            .clamp(min=0)
            .sqrt()
        )
        agree = (planes[graph.indices] * (planes * torch.tensor([1, 1, 1, 2, 2, 2.0]))[:, None]).sum(2)
        edges = torch.stack(
            [
                1.5 * z * shrink[..., 0],
                2 * ((x * x + y * y).sqrt() * shrink[..., 0] - 0.7),
                4 * off * shrink[..., 0] - 0.5,
                3 * agree - 1.5,
            ],
            2,
        )
        planes = torch.stack(
            [planes[:, 2], planes[:, 0] + planes[:, 1], planes[:, 4:].norm(dim=1), *[planes[:, 0] * 0] * 3], 1
        )
    spacing = distances[:, [0, -1]].log1p() if distances.shape[1] else torch.zeros(len(centres), 2)
    crowd = torch.from_numpy(np.log(voxels.counts, dtype=np.float32))[:, None]
    offsets = torch.from_numpy((members - voxels.centres[voxels.parents]) * (3 / size)).float()
    if settings.edges == "inv":
        offsets = torch.stack([offsets[:, 2], offsets[:, :2].norm(dim=1), offsets[:, 0] * 0], 1)
    return Level(
        torch.from_numpy(voxels.parents),
        offsets,
        (centres * (size / settings.voxels[-1])).float(),
        torch.cat([2 * planes, 2 * spacing.clamp(max=4) - 2, crowd.clamp(max=5) - 1], 1),
        torch.zeros(1, 1).expand(len(centres), settings.m),
        Edges.from_knn(graph, edges),
        (len(centres),),
    )
