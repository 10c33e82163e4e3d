"""Distances on a graph in hops: of all pairs, or only which pairs lie within a window."""

from dataclasses import dataclass, field

import numpy as np
import torch
from jaxtyping import Int
from scipy.sparse.csgraph import shortest_path
from torch import Tensor

from pcloud.errors import InputError, check_count
from pcloud.ops import device
from pcloud.ops.device.hops import windows
from pcloud.ops.device.lists import Adjacency
from pcloud.ops.graph import Graph, graph_of
from pcloud.ops.kernels import hops as kernel
from pcloud.ops.kernels.adjacency import symmetrise
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import free_size, is_traced, operator
from pcloud.ops.structures import Padded, assemble, pytree

MOST_PAIRS = 2**30  # 4 GB
ROOTS = 2048  # fewer are not worth another thread


@pytree("starts", "members", "lengths", "extent")
@dataclass(eq=False)
class HopWindows(Padded):
    """Node i sees `members[starts[i] : starts[i + 1]]`, nearest first, starting with itself.

    The nodes of a batch are numbered one graph after another, without padding. They stay where the graph was.
    """

    shape: tuple[int, ...] = field()
    counts: list[int] = field()
    starts: Int[Tensor, " nodes+1"]
    members: Int[Tensor, " pairs"]


def hop_distances(graph: Graph) -> Int[Tensor, "*batch n n"]:
    """The fewest edges between each two nodes, and -1 for those that are unconnected or padding.

    Edges count in both directions and whatever their weight, but an edge of weight zero is none.
    The result is dense, so this is for small graphs.

    Raises:
        InputError: `graph` is not a `Graph`.
    """
    _check_graph(graph)
    distances = np.full((len(graph.counts), graph.shape[-1], graph.shape[-1]), -1)
    for item, count in enumerate(graph.counts):
        found = shortest_path(graph.adjacency(item), "D", unweighted=True)
        distances[item, :count, :count] = np.nan_to_num(found, posinf=-1)
    return torch.from_numpy(distances).view(*graph.shape, -1).to(graph.weights.device)


def hop_windows(graph: Graph, hops: int) -> HopWindows:
    """Each node's window: the nodes 0 to `hops` from it. On a CPU a pair takes 4 bytes.

    Raises:
        InputError: `graph` is not a `Graph`, `hops` is negative, or the windows are too large to store.
    """
    _check_graph(graph)
    check_count("hops", hops, least=0)
    starts, members = _hop_windows(graph.operands(), int(hops)) if is_traced() else _search(graph, hops)
    return assemble(HopWindows, starts=starts, members=members, lengths=graph.lengths, extent=graph.extent)


def _fake_windows(graph: list[Tensor], hops: int) -> tuple[Tensor, Tensor]:
    members = torch.int64 if device.serves(graph[0]) else torch.int32
    place = graph[0].device if device.serves(graph[0]) else "cpu"
    return torch.empty(free_size(), dtype=torch.int64, device=place), torch.empty(
        free_size(), dtype=members, device=place
    )


@operator(_fake_windows, anywhere=True, float32=False)
def _hop_windows(graph: list[Tensor], hops: int) -> tuple[Tensor, Tensor]:
    return _search(graph_of(graph), hops)


def _search(graph: Graph, hops: int) -> tuple[Tensor, Tensor]:
    nodes = sum(graph.counts)
    found = (_on_device if device.serves(graph.weights) else _on_host)(graph, nodes, min(int(hops), nodes))
    if found is None:
        raise InputError(
            f"windows of {hops} hops on these {nodes:,} nodes hold over {MOST_PAIRS:,} pairs; "
            "use fewer hops, or a global kind of attention"
        )
    return found


def _on_device(graph: Graph, nodes: int, hops: int) -> tuple[Tensor, Tensor] | None:
    pairs = windows(Adjacency.of(*graph.links(), nodes).pairs, hops, MOST_PAIRS)
    return None if pairs is None else (pairs.starts, pairs.columns)


def _on_host(graph: Graph, nodes: int, hops: int) -> tuple[Tensor, Tensor] | None:
    sources, targets, weights = (part.cpu().contiguous() for part in graph.links())
    links = symmetrise(sources.numpy(), targets.numpy(), weights.double().numpy(), nodes)[1:]
    starts = np.zeros(nodes + 1, np.int64)

    def search(members: np.ndarray) -> None:
        arguments = links, hops, MOST_PAIRS, starts, members
        thread_map(lambda span: kernel.search(*arguments, span.start, span.stop), spans(nodes, ROOTS))

    search(np.empty(0, np.int32))
    if np.cumsum(starts, out=starts)[-1] > MOST_PAIRS:
        return None
    members = np.empty(starts[-1], np.int32)
    search(members)
    return torch.from_numpy(starts), torch.from_numpy(members)


def _check_graph(graph: Graph) -> None:
    if not isinstance(graph, Graph):
        raise InputError(f"graph must come from knn_graph or Graph.from_edges, not {type(graph).__name__}")
