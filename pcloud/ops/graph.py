"""Undirected weighted graphs, alone or in a padded batch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy.sparse
import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.errors import InputError, check_count
from pcloud.ops.kernels.adjacency import symmetrise

WEIGHT_FLOOR = 1e-5  # a fading weight below this is a tie that rounding has split


class Graph(ABC):
    """A graph, or a batch of graphs. Make one with `knn_graph` or `Graph.from_edges`."""

    counts: list[int]  # nodes in each graph, without padding
    weights: Tensor

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of one value per node: (N,), or (B, N) for a batch."""

    @abstractmethod
    def edges(self, item: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sources, targets and weights of one graph's directed edges."""

    def adjacency(self, item: int = 0) -> scipy.sparse.csr_array:
        """The symmetric adjacency `max(w, w^T)` of graph `item`, without padding or self-loops."""
        count = self.counts[item]
        sources, targets, weights = self.edges(item)
        arrays = symmetrise(sources, targets, weights.astype(np.float64), count)
        return scipy.sparse.csr_array(arrays, shape=(count, count))

    @staticmethod
    def from_edges(
        edge_index: Int[Tensor, "2 edges"], count: int, weights: Float[Tensor, " edges"] | None = None
    ) -> Graph:
        """Any graph on `count` nodes, from an edge list as PyTorch Geometric stores it.

        An edge may be listed in one direction or both; repeats keep their largest weight, and
        self-loops are dropped. Weights default to 1.

        Raises:
            InputError: an index is out of range, or a weight is negative or not finite.
        """
        check_count("count", count)
        edge_index = torch.as_tensor(edge_index)
        if edge_index.ndim != 2 or len(edge_index) != 2:
            raise InputError(f"edge_index must be (2, edges), not {tuple(edge_index.shape)}")
        edges = edge_index.shape[1]
        if edges and edge_index.is_floating_point():
            raise InputError(f"edge_index must hold whole numbers, not {edge_index.dtype}")
        if edges and not 0 <= edge_index.min() <= edge_index.max() < count:
            raise InputError(f"edge_index names a node outside 0 to {count - 1}")
        weights = torch.ones(edges) if weights is None else torch.as_tensor(weights).detach()
        if weights.shape != (edges,):
            raise InputError(f"weights must be ({edges},), one per edge, not {tuple(weights.shape)}")
        if not (weights.isfinite() & (weights >= 0)).all():
            raise InputError("edge weights must be finite and not negative")
        dtype = torch.promote_types(weights.dtype, torch.float32)
        return EdgeGraph(edge_index.long(), weights.to(edge_index.device, dtype), [int(count)])


@dataclass(eq=False)
class KnnGraph(Graph):
    """Each point's k nearest others, nearest first."""

    indices: Int[Tensor, "*batch n k"]
    distances: Float[Tensor, "*batch n k"]
    weights: Float[Tensor, "*batch n k"]
    counts: list[int]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.indices.shape[:-1])

    def edges(self, item: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count, k = self.counts[item], self.indices.shape[-1]
        rows = (item, slice(count)) if self.indices.ndim == 3 else slice(count)
        targets, weights = (part[rows].cpu().numpy().ravel() for part in (self.indices, self.weights))
        return np.repeat(np.arange(count), k), targets, weights


@dataclass(eq=False)
class EdgeGraph(Graph):
    """One graph given as a list of edges."""

    edge_index: Int[Tensor, "2 edges"]
    weights: Float[Tensor, " edges"]
    counts: list[int]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.counts[0],)

    def edges(self, item: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sources, targets = np.ascontiguousarray(self.edge_index.cpu().numpy())
        return sources, targets, self.weights.cpu().numpy()
