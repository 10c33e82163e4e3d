"""A scene as voxels of rising size, each level with its neighbour graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.geometry.voxels import Voxels, voxelise
from pcloud.ops import Edges, KnnGraph, knn_graph, spectral_coordinates, tangent_planes
from pcloud.ops.structures import exportable
from pcloud.scenes.geometry import features, heights
from pcloud.scenes.geometry.inputs import ScenePoints, input_channels
from pcloud.scenes.geometry.settings import SceneSettings


@exportable
class Level(NamedTuple):
    """One size of voxel. Its members are the points, or the voxels of the level below."""

    parents: Int[Tensor, " members"]
    offsets: Float[Tensor, "members channels"]  # from the parent's centre
    positions: Float[Tensor, "voxels 3"]  # in voxels of the coarsest level
    shapes: Float[Tensor, "voxels channels"]
    spectrum: Float[Tensor, "voxels m"]
    edges: Edges
    sizes: tuple[int, ...]  # the voxels of each scene in a batch


@exportable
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
            numbers, *tensors, edges, sizes = zip(*own, strict=True)
            firsts = np.cumsum([0, *map(sum, sizes[:-1])]).tolist()
            parents = torch.cat([part + first for part, first in zip(numbers, firsts, strict=True)])
            levels.append(Level(parents, *map(torch.cat, tensors), Edges.join(edges), sum(sizes, ())))  # type: ignore
        return Pyramid(torch.cat([pyramid.features for pyramid in pyramids]), levels)


def point_channels(settings: SceneSettings) -> int:
    """The width of `Pyramid.features`."""
    return heights.channels(settings.slopes) + input_channels(settings.inputs)


def build_pyramid(scene: ScenePoints, settings: SceneSettings, spectral: bool = True) -> Pyramid:
    """The pyramid of a scene, a tile or a crop. Without `spectral`, its spectrum is zeros."""
    levels = []
    members = scene.points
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
    parts = heights.heights(scene.points, settings.voxels[0], settings.slopes), scene.inputs
    return Pyramid(torch.cat([torch.from_numpy(part) for part in parts], 1), levels)


def _level(
    members: np.ndarray, voxels: Voxels, graph: KnnGraph, size: float, settings: SceneSettings
) -> Level:
    centres = voxels.centres / size
    planes = tangent_planes(torch.from_numpy(centres), graph).numpy()
    return Level(
        torch.from_numpy(voxels.parents),
        torch.from_numpy(features.offset_features(members / size - centres[voxels.parents])),
        torch.from_numpy(voxels.centres / settings.voxels[-1]).float(),
        torch.from_numpy(features.shape_features(planes, graph.distances.numpy(), voxels.counts)),
        torch.zeros(1, 1).expand(len(centres), settings.m),
        Edges.from_knn(
            graph, torch.from_numpy(features.edge_features(centres, planes, graph.indices.numpy()))
        ),
        (len(centres),),
    )
