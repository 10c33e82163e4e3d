"""Undirected weighted graphs, alone or in a padded batch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from pcloud.errors import InputError, check_count
from pcloud.ops.batch import real_rows
from pcloud.ops.kernels.adjacency import symmetrise
from pcloud.ops.operators import is_traced
from pcloud.ops.structures import Padded, assemble, pytree

WEIGHT_FLOOR = 1e-5  # a fading weight below this is a tie that rounding has split


class Graph(Padded, ABC):
    """A graph, or a batch of graphs. Make one with `knn_graph` or `Graph.from_edges`."""

    weights: Tensor

    @abstractmethod
    def edges(self, item: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sources, targets and weights of one graph's directed edges."""

    @abstractmethod
    def links(self) -> tuple[Tensor, Tensor, Tensor]:
        """The same of all graphs, on their device, with the nodes numbered one graph after another."""

    def operands(self) -> list[Tensor]:
        """The graph as an argument of an operator. `graph_of` is the inverse."""
        sources, targets, weights = self.links()
        return [sources, targets, weights.detach(), self.lengths, self.extent]

    def real(self) -> Bool[Tensor, "batch n"]:
        """False on padding."""
        return real_rows(self.counts, self.shape[-1], self.weights.device)

    def adjacency(self, item: int = 0) -> scipy.sparse.csr_array:
        """The symmetric adjacency `max(w, w^T)` of graph `item`, without padding or self-loops."""
        count = self.counts[item]
        sources, targets, weights = self.edges(item)
        arrays = symmetrise(sources, targets, weights.astype(np.float64), count)
        return scipy.sparse.csr_array(arrays, shape=(count, count))

    @staticmethod
    def from_edges(
        edge_index: Int[Tensor, "2 edges"],
        count: int,
        weights: Float[Tensor, " edges"] | None = None,
        *,
        batch: Int[Tensor, " nodes"] | None = None,
    ) -> Graph:
        """Any graph on `count` nodes, from an edge list as PyTorch Geometric stores it.

        An edge may be listed in one direction or both; repeats keep their largest weight, and
        self-loops are dropped. Weights default to 1. With `batch`, each node's graph ascending from 0,
        the result is a (B, N) batch, padded as by PyTorch Geometric's `to_dense_batch`.

        Raises:
            InputError: an index is out of range, a weight is negative or not finite, or an edge joins
                two graphs of the batch.
        """
        check_count("count", count)
        edge_index = as_numbers("edge_index", edge_index)
        if edge_index.ndim != 2 or len(edge_index) != 2:
            raise InputError(f"edge_index must be (2, edges), not {tuple(edge_index.shape)}")
        edges = edge_index.shape[1]
        if edges and edge_index.is_floating_point():
            raise InputError(f"edge_index must hold whole numbers, not {edge_index.dtype}")
        if edges and not 0 <= edge_index.min() <= edge_index.max() < count:
            raise InputError(f"edge_index names a node outside 0 to {count - 1}")
        weights = torch.ones(edges) if weights is None else as_numbers("weights", weights)
        if weights.shape != (edges,):
            raise InputError(f"weights must be ({edges},), one per edge, not {tuple(weights.shape)}")
        if not (weights.isfinite() & (weights >= 0)).all():
            raise InputError("edge weights must be finite and not negative")
        dtype = torch.promote_types(weights.dtype, torch.float32)
        graph = EdgeGraph(edge_index.long(), weights.to(edge_index.device, dtype), [int(count)])
        return graph if batch is None else GraphBatch.of(*graph.links(), graph_sizes(batch, count))


@pytree("indices", "distances", "weights", "lengths", "extent")
@dataclass(eq=False)
class KnnGraph(Graph):
    """Each point's k nearest others, nearest first."""

    indices: Int[Tensor, "*batch n k"]
    distances: Float[Tensor, "*batch n k"]
    weights: Float[Tensor, "*batch n k"]
    counts: list[int] = field()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.indices.shape[:-1])

    def operands(self) -> list[Tensor]:
        return [self.indices, self.weights.detach(), self.lengths, self.extent]

    def edges(self, item: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count = self.counts[item]
        k = self.indices.shape[-1]
        rows = (item, slice(count)) if self.indices.ndim == 3 else slice(count)
        targets, weights = (part[rows].cpu().numpy().ravel() for part in (self.indices, self.weights))
        return np.repeat(np.arange(count), k), targets, weights

    def links(self) -> tuple[Tensor, Tensor, Tensor]:
        real = self.real()
        shape = (len(self.counts), *self.indices.shape[-2:])
        numbers = real.flatten().cumsum(0).view_as(real) - 1
        targets = (self.indices.reshape(shape) + numbers[:, :1, None])[real]
        sources = numbers[real].repeat_interleave(shape[2])
        return sources, targets.flatten(), self.weights.reshape(shape)[real].flatten()


@pytree("edge_index", "weights", "lengths", "extent")
@dataclass(eq=False)
class EdgeGraph(Graph):
    """One graph given as a list of edges."""

    edge_index: Int[Tensor, "2 edges"]
    weights: Float[Tensor, " edges"]
    counts: list[int] = field()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.counts[0],)

    def edges(self, item: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sources, targets = np.ascontiguousarray(self.edge_index.cpu().numpy())
        return sources, targets, self.weights.cpu().numpy()

    def links(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.edge_index[0], self.edge_index[1], self.weights


@pytree("sources", "targets", "weights", "lengths", "extent")
@dataclass(eq=False)
class GraphBatch(Graph):
    """Graphs whose nodes one list of edges numbers one after another."""

    sources: Int[Tensor, " edges"]
    targets: Int[Tensor, " edges"]
    weights: Float[Tensor, " edges"]
    counts: list[int] = field()

    @staticmethod
    def of(sources: Tensor, targets: Tensor, weights: Tensor, sizes: Sequence[int]) -> GraphBatch:
        """Refuses an edge between two graphs."""
        if is_traced():
            return GraphBatch(sources, targets, weights, list(sizes))
        graphs = torch.repeat_interleave(sources.new_tensor(sizes), output_size=sum(sizes))
        if (crossing := graphs[sources] != graphs[targets]).any():
            first, second = sorted(int(graphs[ends[crossing][0]]) for ends in (sources, targets))
            raise InputError(f"an edge joins graph {second} of the batch to graph {first}")
        return GraphBatch(sources, targets, weights, list(sizes))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.counts), max(self.counts)

    @cached_property
    def _parts(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        sources, targets = (part.cpu().numpy() for part in (self.sources, self.targets))
        firsts = np.cumsum([0, *self.counts])
        items = np.repeat(np.arange(len(self.counts)), self.counts)[targets]
        order = items.argsort(kind="stable")
        ends = items[order].searchsorted(np.arange(1, len(self.counts)))
        columns = sources - firsts[items], targets - firsts[items], self.weights.cpu().double().numpy()
        return list(zip(*(np.split(part[order], ends) for part in columns), strict=True))

    def edges(self, item: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._parts[item]

    def links(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.sources, self.targets, self.weights


def graph_of(operands: Sequence[Tensor]) -> Graph:
    """What `Graph.operands` stands for, as far as edges and weights go."""
    *ends, weights, lengths, extent = operands
    sizes = {"weights": weights, "lengths": lengths, "extent": extent}
    if len(ends) == 1:
        return assemble(KnnGraph, indices=ends[0], **sizes)
    if extent.ndim == 2:
        return assemble(EdgeGraph, edge_index=torch.stack(ends), **sizes)
    return assemble(GraphBatch, sources=ends[0], targets=ends[1], **sizes)


def as_numbers(name: str, values: Any) -> Tensor:
    """A tensor, an array or nested lists as a tensor without a gradient. Whole numbers become int64."""
    try:
        if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
            values = torch.stack(values)
        if not isinstance(values, Tensor):
            values = torch.tensor(np.array(values) if isinstance(values, np.ndarray) else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers, not this {type(values).__name__}") from error
    values = values.detach().to_dense()
    return values if values.is_floating_point() else values.long()


def graph_sizes(batch: Any, count: int) -> tuple[int, ...]:
    """The nodes of each graph, from PyTorch Geometric's `batch` vector."""
    if batch is None:
        return (count,)
    batch = as_numbers("batch", batch)
    numbers, sizes = batch.unique_consecutive(return_counts=True)
    if batch.shape != (count,) or numbers.tolist() != list(range(len(numbers))):
        raise InputError(
            f"batch must give each of the {count} nodes its graph, ascending from 0 without gaps"
        )
    return tuple(sizes.tolist())
