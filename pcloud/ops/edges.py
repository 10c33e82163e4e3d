"""Directed edges grouped by the node that they lead to: the form that message passing reads."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.errors import InputError
from pcloud.ops.graph import Graph, GraphBatch, KnnGraph, as_numbers
from pcloud.ops.structures import exportable


@exportable
class Edges(NamedTuple):
    """Node i receives messages from `sources[starts[i] : starts[i + 1]]`."""

    starts: Int[Tensor, " nodes+1"]
    sources: Int[Tensor, " edges"]
    features: Float[Tensor, "edges channels"]
    weights: Float[Tensor, " edges"]

    @property
    def targets(self) -> Int[Tensor, " edges"]:
        """The node that each edge leads to."""
        return torch.repeat_interleave(self.starts.diff(), output_size=self.sources.shape[0])

    def to(self, device: torch.device | str) -> "Edges":
        """The same edges on `device`."""
        return Edges(*(part.to(device) for part in self))

    def graph(self, sizes: Sequence[int]) -> Graph:
        """A batch of undirected graphs, whose nodes these edges number one graph after another."""
        if sum(sizes) != self.starts.shape[0] - 1:
            raise InputError(
                f"the edges are of {len(self.starts) - 1} nodes, not of graphs of {tuple(sizes)}"
            )
        return GraphBatch.of(self.targets, self.sources.long(), self.weights.detach(), sizes)

    @staticmethod
    def from_list(
        edge_index: Int[Tensor, "2 edges"],
        count: int,
        features: Float[Tensor, "edges channels"] | None = None,
        weights: Float[Tensor, " edges"] | None = None,
    ) -> "Edges":
        """Messages go from `edge_index[0]` to `edge_index[1]`, as in PyTorch Geometric.

        Raises:
            InputError: an index is out of range, or the features or weights do not fit the edges.
        """
        graph = Graph.from_edges(edge_index, count, weights)
        sources, targets = as_numbers("edge_index", edge_index).long()
        features = graph.weights.new_zeros(len(sources), 0) if features is None else features
        if features.ndim != 2 or len(features) != len(sources):
            raise InputError(f"edge features must be ({len(sources)}, channels), not {tuple(features.shape)}")
        order = targets.argsort(stable=True)
        starts = torch.searchsorted(targets[order], torch.arange(count + 1, device=targets.device))
        return Edges(starts, sources[order], features[order], graph.weights[order])

    @staticmethod
    def from_knn(graph: KnnGraph, features: Float[Tensor, "n k channels"]) -> "Edges":
        """Each point of one cloud receives messages from its neighbours."""
        count, k = graph.indices.shape
        starts = torch.arange(count + 1, device=features.device) * k
        return Edges(
            starts, graph.indices.flatten(), features.flatten(0, 1), graph.weights.flatten().to(features)
        )

    @staticmethod
    def join(parts: Sequence["Edges"]) -> "Edges":
        """Several graphs as one, with their nodes numbered on."""
        starts = [parts[0].starts[:1]]
        sources = []
        nodes = 0
        edges = 0
        for part in parts:
            starts.append(part.starts[1:] + edges)
            sources.append(part.sources + nodes)
            nodes = nodes + len(part.starts) - 1
            edges = edges + len(part.sources)
        rest = ([part.features for part in parts], [part.weights for part in parts])
        return Edges(*map(torch.cat, (starts, sources, *rest)))
