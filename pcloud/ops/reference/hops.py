"""Hop distances from powers of the adjacency, and window attention with every score written out."""

import torch
from torch import Tensor

from pcloud.ops.graph import Graph
from pcloud.ops.reference.spectral import dense_adjacency


def hop_distances(graph: Graph) -> Tensor:
    """The twin of `ops.hop_distances`."""
    linked = (dense_adjacency(graph) > 0).double()
    distances = torch.eye(len(linked), dtype=torch.long) - 1
    for hops in range(1, len(linked)):
        distances[((distances == hops - 1).double() @ linked > 0) & (distances < 0)] = hops
    return distances


def window_attention(
    q: Tensor, k: Tensor, v: Tensor, graph: Graph, hops: int, *, scale: float | None = None
) -> Tensor:
    """The twin of `ops.window_attention` on `ops.hop_windows(graph, hops)`."""
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    distances = hop_distances(graph)
    return scores.masked_fill((distances < 0) | (distances > hops), -torch.inf).softmax(-1) @ v
