"""How far along a graph attention reaches."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Int, Real
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from pcloud.core.attention.weights import Allowed, Attention, Queries, check_queries, check_weights
from pcloud.errors import InputError, check_count
from pcloud.ops import Graph

MAX_HOPS = 6
UNCONNECTED = -1

Hops = Graph | Real[Tensor, "queries tokens"]


class HopMass(NamedTuple):
    """Entry h is the share at h hops, and the last is for all that is farther or unconnected."""

    mass: list[float]
    uniform: list[float]  # if each query spread its attention evenly


def token_hops(
    graph: Graph, nodes: Int[Tensor, " tokens"] | None = None, queries: Queries = None
) -> Int[Tensor, "queries tokens"]:
    """The fewest edges between each two tokens, or -1 where there is no path.

    Args:
        graph: one graph. Its edges count as undirected, whatever their weights above 0.
        nodes: each token's node; by default token i is node i. Tokens of one node are 0 hops apart.
            A token of no node, marked -1, is connected to itself alone.
        queries: the tokens to measure from; by default all.
    """
    if len(graph.counts) != 1:
        raise InputError(f"give one graph at a time, not a batch of {len(graph.counts)}")
    count = graph.counts[0]
    own = np.arange(count) if nodes is None else torch.as_tensor(nodes).cpu().numpy()
    if own.ndim != 1 or own.dtype.kind not in "iu" or ((own < -1) | (own >= count)).any():
        raise InputError(f"nodes must give each token a node from 0 to {count - 1}, or -1 for none")
    rows = check_queries(queries, len(own)).numpy()
    sources, places = np.unique(own[rows].clip(0), return_inverse=True)
    hops = dijkstra(graph.adjacency() > 0, indices=sources, unweighted=True)[np.ix_(places, own)]
    hops[np.isinf(hops) | (own < 0) | (own[rows, None] < 0)] = UNCONNECTED
    hops[np.arange(len(rows)), rows] = 0
    return torch.from_numpy(hops).long()


def mass_by_hop(
    attention: Attention,
    graph: Hops,
    max_hops: int = MAX_HOPS,
    *,
    allowed: Allowed = None,
    queries: Queries = None,
) -> HopMass:
    """The share of attention at each distance: `max_hops + 2` entries that sum to 1.

    Args:
        attention: the weights of one input. Leading axes are pooled, and rows of zeros left out.
        graph: a graph of the tokens, or the hops between them, negative or infinite where unconnected.
        max_hops: the last distance with an entry of its own.
        allowed: where a query may attend, such as a causal mask. Uniform attention keeps to it.
        queries: the token behind each row, if the rows are not all the tokens.

    Raises:
        InputError: a weight is negative or not finite, or the arguments do not fit each other.
    """
    check_count("max_hops", max_hops, least=0)
    weights = check_weights(attention, allowed)
    hops = token_hops(graph, queries=queries) if isinstance(graph, Graph) else torch.as_tensor(graph).cpu()
    if hops.shape != weights.allowed.shape:
        raise InputError(
            f"the hops are {tuple(hops.shape)} and the attention {tuple(weights.allowed.shape)}; "
            "where tokens are not nodes, give token_hops(graph, nodes)"
        )
    hops = hops.double()
    entries = hops.where((hops >= 0) & (hops <= max_hops), max_hops + 1).long().flatten()
    shares = weights.beside_uniform().flatten(1)
    return HopMass(*(entries.bincount(share, max_hops + 2).tolist() for share in shares))
