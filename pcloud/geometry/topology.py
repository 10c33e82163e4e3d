"""The Geometry of a GPS network: edges and spectral coordinates, of point clouds or of any graphs."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.errors import InputError, check_count
from pcloud.geometry.voxels import voxelise
from pcloud.ops import Edges, KnnGraph, knn_graph, spectral_coordinates
from pcloud.ops.graph import graph_sizes
from pcloud.ops.spectral import stacked_coordinates
from pcloud.ops.structures import exportable

EDGE_CHANNELS = 4  # of a point cloud's edges
SPECTRAL_NODES = 2**15


@exportable
class Topology(NamedTuple):
    """One graph, or several with their nodes one after another, as PyTorch Geometric batches them."""

    edges: Edges
    spectrum: Float[Tensor, "nodes m"]
    sizes: tuple[int, ...]  # the nodes of each graph
    positions: Float[Tensor, "nodes 3"] | None = None  # from each cloud's centroid

    def to(self, device: torch.device | str) -> "Topology":
        """The same on `device`."""
        positions = None if self.positions is None else self.positions.to(device)
        return Topology(self.edges.to(device), self.spectrum.to(device), self.sizes, positions)

    def batch(self) -> Int[Tensor, " nodes"]:
        """Each node's graph."""
        sizes = torch.tensor(self.sizes, device=self.spectrum.device)
        return torch.repeat_interleave(sizes, output_size=self.spectrum.shape[0])

    def eigenvalues(self) -> Float[Tensor, "graphs m"]:
        """The spectrum's Rayleigh quotients: its eigenvalues, if edges are listed in both directions."""
        targets, batch = self.edges.targets, self.batch()
        steps = self.spectrum[self.edges.sources] - self.spectrum[targets]
        zeros = self.spectrum.new_zeros(len(self.sizes), self.spectrum.shape[1])
        energies = zeros.index_add(0, batch[targets], steps.square() * self.edges.weights[:, None].to(steps))
        return energies / (2 * zeros.index_add(0, batch, self.spectrum.square())).clamp(min=1e-30)

    @staticmethod
    def from_edges(
        edge_index: Int[Tensor, "2 edges"],
        count: int,
        features: Float[Tensor, "edges channels"] | None = None,
        weights: Float[Tensor, " edges"] | None = None,
        *,
        batch: Int[Tensor, " nodes"] | None = None,
        m: int = 8,
        spectrum: Float[Tensor, "nodes m"] | None = None,
    ) -> "Topology":
        """Any graphs on `count` nodes. Messages go from `edge_index[0]` to `edge_index[1]`.

        Args:
            edge_index: list an undirected edge in both directions.
            count: all the nodes, isolated ones included.
            features: of the edges.
            weights: of the edges; by default 1.
            batch: each node's graph, ascending from 0.
            m: spectral coordinates of each node.
            spectrum: those coordinates, if they are known already, as from `AddSpectralCoordinates`.

        Raises:
            InputError: the arrays do not fit each other, or an edge joins two graphs.
        """
        edges = Edges.from_list(edge_index, count, features, weights)
        sizes = graph_sizes(batch, count)
        graph = edges.graph(sizes)
        if spectrum is None:
            spectrum = stacked_coordinates(graph, m)
        elif spectrum.ndim != 2 or len(spectrum) != count:
            raise InputError(
                f"spectrum must be ({count}, m), a row for each node, not {tuple(spectrum.shape)}"
            )
        return Topology(edges, spectrum, sizes)

    @staticmethod
    def from_points(
        points: Float[Tensor, "nodes 3"],
        k: int = 12,
        *,
        batch: Int[Tensor, " nodes"] | None = None,
        m: int = 8,
        spectral_nodes: int = SPECTRAL_NODES,
    ) -> "Topology":
        """The k-NN graph of each cloud. Edges carry their step and length, in the cloud's mean spacing.

        A cloud of more than `spectral_nodes` points takes its spectral coordinates from a coarser graph,
        of no more voxels than that.

        Raises:
            InputError: the points are not (N, 3) and finite, or `batch` does not fit them.
        """
        if not isinstance(points, Tensor) or points.ndim != 2 or points.shape[1] != 3:
            raise InputError("points must be one (N, 3) tensor; mark several clouds in it with batch=")
        check_count("spectral_nodes", spectral_nodes, least=8)
        sizes = graph_sizes(batch, len(points))
        edges = []
        spectra = []
        positions = []
        for cloud in points.detach().split(list(sizes)):
            graph = knn_graph(cloud, k)
            spacing = float(graph.distances.mean().nan_to_num()) or 1.0
            edges.append(Edges.from_knn(graph, edge_features(cloud, graph, spacing)))
            positions.append((cloud - cloud.mean(0)).float())
            parents: Tensor | slice = slice(None)
            if len(cloud) > spectral_nodes:
                graph, parents = _coarsened(positions[-1], spacing, spectral_nodes, k)
            spectra.append(spectral_coordinates(graph, m).vectors.float()[parents])
        return Topology(Edges.join(edges), torch.cat(spectra), sizes, torch.cat(positions))


def edge_features(points: Float[Tensor, "n 3"], graph: KnnGraph, unit: float) -> Float[Tensor, "n k 4"]:
    """Each edge's step and length. Far neighbours are drawn in, so that a stray's edges stay small."""
    steps = (
        points.index_select(0, graph.indices.flatten()).view(*graph.indices.shape, 3).sub_(points[:, None])
    )
    lengths = graph.distances.float()[..., None] / unit
    return torch.cat([steps.float().div_(unit), lengths - 1], 2).mul_(2 / (2 + lengths))


def _coarsened(points: Tensor, size: float, most: int, k: int) -> tuple[KnnGraph, Tensor]:
    centres = points.cpu().double().numpy()
    parents = np.arange(len(points))
    while len(centres) > most:
        size *= 1.5
        voxels = voxelise(centres, size)
        centres = voxels.centres
        parents = voxels.parents[parents]
    return knn_graph(torch.from_numpy(centres).to(points), k), torch.from_numpy(parents).to(points.device)
