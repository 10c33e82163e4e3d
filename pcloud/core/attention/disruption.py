"""Four grades of damage to a graph, after arXiv 2505.02130. The nodes keep their own features."""

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from pcloud.errors import InputError, check_choice, check_count
from pcloud.ops import Edges, Graph

ROUNDS = 30  # of proposals; only a nearly complete graph uses them up


def _swap(links: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Two nodes, of which one at least has edges, swap their neighbour lists."""
    for _ in range(ROUNDS):
        one = random.choice(links.ravel())
        other = (one + random.integers(1, count)) % count
        swapped = np.where(links == one, other, np.where(links == other, one, links))
        moved = (swapped != links).any(0)
        if not np.isin(_codes(swapped[:, moved], count), _codes(links[:, moved], count)).all():
            return swapped
    return links


def _exchange(links: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Half of the edges trade an end in pairs, so every node keeps its degree."""
    moved = links.copy()
    waiting = np.arange(links.shape[1])
    taken = _codes(links, count)
    wanted = -(-len(waiting) // 4)
    for _ in range(ROUNDS):
        pairs = random.permutation(waiting)[: len(waiting) // 2 * 2].reshape(-1, 2)[: 2 * wanted + 8]
        proposed = links[:, pairs]
        ends = random.integers(2, size=pairs.shape)
        slots = ends, np.arange(len(pairs))[:, None], np.arange(2)
        proposed[slots] = proposed[slots][:, ::-1]
        good = np.flatnonzero(_fresh(proposed.reshape(2, -1), taken, count).reshape(-1, 2).all(1))[:wanted]
        moved[:, pairs[good]] = proposed[:, good]
        taken = np.append(taken, _codes(proposed[:, good], count))
        waiting = np.setdiff1d(waiting, pairs[good], assume_unique=True)
        wanted = wanted - len(good)
        if not wanted:
            break
    return moved


def _shuffle(links: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The graph keeps its shape, and each node takes a random place in it."""
    return random.permutation(count)[links]


def _substitute(links: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Each edge keeps one end, and leads to a node that was not that end's neighbour."""
    moved = links.copy()
    waiting = np.arange(links.shape[1])
    taken = _codes(links, count)
    for _ in range(ROUNDS):
        proposed = links[:, waiting]
        size = len(waiting)
        proposed[random.integers(2, size=size), np.arange(size)] = random.integers(count, size=size)
        good = _fresh(proposed, taken, count)
        moved[:, waiting[good]] = proposed[:, good]
        waiting = waiting[~good]
        taken = np.append(taken, _codes(proposed[:, good], count))
        if not len(waiting):
            break
    return moved


def _codes(links: np.ndarray, count: int) -> np.ndarray:
    """One number for each edge, the same in both directions."""
    return links.min(0) * count + links.max(0)


def _fresh(proposed: np.ndarray, taken: np.ndarray, count: int) -> np.ndarray:
    """Which proposed edges are no loops, are not `taken`, and repeat no earlier one."""
    codes = _codes(proposed, count)
    first = np.zeros(len(codes), bool)
    first[np.unique(codes, return_index=True)[1]] = True
    return first & (proposed[0] != proposed[1]) & ~np.isin(codes, taken)


MOVES = {"swap": _swap, "exchange": _exchange, "shuffle": _shuffle, "substitute": _substitute}
GRADES = tuple(MOVES)


def disrupt_edges(
    edge_index: Int[Tensor, "2 edges"], count: int, grade: str, seed: int = 0
) -> Int[Tensor, "2 edges"]:
    """Move the edges of one graph. They keep their order, so their features and weights still fit.

    An edge listed in both directions stays so. Self-loops stay where they are, and so does an edge
    with nowhere to go, as in a complete graph. No move makes a loop or a repeat.

    Args:
        edge_index: as PyTorch Geometric stores it.
        count: all the nodes, isolated ones included.
        grade: "swap" two nodes' neighbour lists, "exchange" the ends of half the edges, "shuffle" all
            the nodes, or "substitute" an unrelated node at one end of every edge.
        seed: the same seed gives the same graph.

    Raises:
        InputError: there is no such grade, or an index is out of range.
    """
    check_choice("grade", grade, GRADES)
    check_count("seed", seed, least=0)
    edges = np.stack(Graph.from_edges(edge_index, count).edges()[:2])
    proper = edges[0] != edges[1]
    if proper.any():
        listed = edges[:, proper]
        codes, rows = np.unique(_codes(listed, count), return_inverse=True)
        moved = MOVES[grade](np.stack(np.divmod(codes, count)), count, np.random.default_rng(seed))[:, rows]
        edges[:, proper] = np.where(listed[0] < listed[1], moved, moved[::-1])
    return torch.from_numpy(edges).to(torch.as_tensor(edge_index).device)


def disrupt(graph: Graph, grade: str, seed: int = 0) -> Graph:
    """`disrupt_edges` for one graph, whose edges keep their weights."""
    if len(graph.counts) != 1:
        raise InputError(f"give one graph at a time, not a batch of {len(graph.counts)}")
    sources, targets, weights = map(torch.from_numpy, graph.edges())
    edges = torch.stack([sources, targets])[:, weights > 0]
    count = graph.counts[0]
    moved = disrupt_edges(edges.to(graph.weights.device), count, grade, seed)
    return Graph.from_edges(moved, count, weights[weights > 0])


def disrupt_messages(edges: Edges, grade: str, seed: int = 0) -> Edges:
    """`disrupt_edges` for the edges that one graph passes messages along, with their features."""
    count = len(edges.starts) - 1
    moved = disrupt_edges(torch.stack([edges.sources, edges.targets]), count, grade, seed)
    return Edges.from_list(moved, count, edges.features, edges.weights)
