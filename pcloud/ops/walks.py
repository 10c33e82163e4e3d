"""Graph random features (arXiv 2410.03462): random walks that estimate a mask over a graph."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import scipy.sparse
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from pcloud.errors import InputError, check_count
from pcloud.ops import device
from pcloud.ops.device.lists import Adjacency
from pcloud.ops.device.product import Product
from pcloud.ops.device.walks import walk
from pcloud.ops.graph import Graph, graph_of
from pcloud.ops.grf_mask import MOST_ENTRIES, Pattern
from pcloud.ops.kernels import walks as kernel
from pcloud.ops.kernels.adjacency import breadth_first, symmetrise
from pcloud.ops.kernels.threads import thread_map
from pcloud.ops.operators import free_size, is_traced, operator
from pcloud.ops.structures import Padded, pytree
from pcloud.ops.visits import split_walks

NEGATIVE = -1e-4  # refused below this, which leaves room for finite differences around zero


@dataclass(eq=False)
class Walks(Padded, ABC):
    """The walks of a graph or a batch. They stay where the graph was, and serve any layer on any device."""

    shape: tuple[int, ...] = field()
    counts: list[int] = field()
    max_length: int
    symmetric: bool
    device: torch.device

    @property
    @abstractmethod
    def pattern(self) -> Pattern | Product:
        """Where the mask has entries. It is found on first use, and shared by every layer and f."""

    @abstractmethod
    def _entries(self, side: int, f: Tensor) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The values, rows and columns of the queries' Phi, or of the keys'."""

    def coefficients(self, f: Float[Tensor, "*heads steps"]) -> tuple[Tensor, Tensor]:
        """The (heads, steps) weights of the queries' loads and of the keys'.

        Raises:
            InputError: `f` has not `max_length + 1` numbers, or, on a CPU, one is negative.
        """
        steps = self.max_length + 1
        if f.ndim not in (1, 2) or f.shape[-1] != steps:
            raise InputError(f"f must be ({steps},), one more than max_length, not {tuple(f.shape)}")
        if f.is_cpu and not is_traced() and (f < NEGATIVE).any():  # other devices are not made to wait
            raise InputError("f must not be negative; learn its logarithm")
        f = f.reshape(-1, steps)
        if self.symmetric:
            return f, f
        shifted = [f[:, step, None] * pad(f, (step, self.max_length - step)) for step in range(steps)]
        return torch.stack(shifted).sum(0), f.new_ones(f.shape[0], 1)

    def factors(self, f: Tensor | Sequence[float]) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
        """The two estimates of Phi over the flattened batch. The mask is `first @ second.T`."""
        f = torch.as_tensor(f, dtype=torch.float64, device="cpu").detach()
        if f.ndim != 1:
            raise InputError(f"a mask is of one head's f, ({self.max_length + 1},), not {tuple(f.shape)}")
        shape = (len(self.counts) * self.shape[-1],) * 2
        ours, theirs = self.coefficients(f)
        first = self._entries(0, ours[0])
        second = self._entries(1, theirs[0])
        return scipy.sparse.csr_array(first, shape), scipy.sparse.csr_array(second, shape)

    def mask(self, f: Tensor | Sequence[float], item: int = 0) -> scipy.sparse.csr_array:
        """The mask that `grf_attention` applies to graph `item`, without padding."""
        if item not in range(len(self.counts)):
            raise InputError(f"item must be from 0 to {len(self.counts) - 1}, not {item!r}")
        own = slice(item * self.shape[-1], item * self.shape[-1] + self.counts[item])
        first, second = self.factors(f)
        return (first[own] @ second[own].T).tocsr()


@pytree("rows", "queries", "keys", "lengths", "extent", static=("max_length", "symmetric"))
class SampledWalks(Walks):
    """Walks in tensors.

    Attributes:
        rows: each node's row in the flattened batch. On the host, neighbours are numbered close together.
        queries: the visits from those nodes.
        keys: the same; in the asymmetric form these walkers never move.
    """

    def __init__(self, operands: list[Tensor], graph: Graph, max_length: int, symmetric: bool) -> None:
        self.rows, self.queries, self.keys = split_walks(operands)
        self.lengths = graph.lengths
        self.extent = graph.extent
        self.max_length = max_length
        self.symmetric = symmetric

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        """Where the tensors are."""
        return self.rows.device

    @property
    def pattern(self) -> Pattern | Product:
        return Pattern.of(self.operands()) if self.rows.is_cpu else self.product(self.device)

    def operands(self) -> list[Tensor]:
        """The walks as an argument of an operator."""
        return [self.rows, *self.queries, *self.keys]

    def product(self, device: torch.device) -> Product:
        """The mask's pattern in tensors on `device`. Outside a traced graph, layers share it."""
        if is_traced():
            return Product.of(self.operands(), device)
        found = vars(self).setdefault("_products", {})
        if device not in found:
            found[device] = Product.of(self.operands(), device)
        return found[device]

    def _entries(self, side: int, f: Tensor) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        rows, *sides = split_walks([part.cpu() for part in self.operands()])
        visits = sides[side]
        values = visits.phi(f)[: len(visits.hubs)]
        return values.numpy(), (rows[visits.owners()].numpy(), rows[visits.hubs].numpy())


def sample_walks(
    graph: Graph,
    walkers: int = 8,
    p_halt: float = 0.5,
    max_length: int = 4,
    seed: int = 0,
    *,
    symmetric: bool = True,
) -> Walks:
    """Walks for an unbiased estimate of `M = Phi Phi^T`, where `Phi = sum_t f_t (D^-1/2 A D^-1/2)^t`.

    `walkers` start from every node. Each halts with probability `p_halt` before every step, and after
    `max_length` steps at the latest. The symmetric form takes two independent sets, one for each
    factor. The asymmetric form takes one set of twice the length as M itself, which is sparser and noisier.

    A node without edges sees only itself, and an edge of weight zero is none. A graph's walks depend on
    `seed` and on the order of its nodes and edges, never on the device, the threads or the rest of its
    batch.

    Raises:
        InputError: `graph` is not a `Graph`, or a setting is out of range.
    """
    if not isinstance(graph, Graph):
        raise InputError(f"graph must come from knn_graph or Graph.from_edges, not {type(graph).__name__}")
    check_count("walkers", walkers)
    check_count("max_length", max_length, least=0)
    check_count("seed", seed, least=0)
    if not isinstance(p_halt, Real) or not 0 <= p_halt < 1:
        raise InputError(f"p_halt must be from 0 to below 1, not {p_halt!r}")
    signed = torch.tensor((int(seed) + 2**63) % 2**64 - 2**63)
    return seeded_walks(graph, signed, int(walkers), float(p_halt), int(max_length), bool(symmetric))


def seeded_walks(
    graph: Graph,
    seed: Tensor,
    walkers: int = 8,
    p_halt: float = 0.5,
    max_length: int = 4,
    symmetric: bool = True,
) -> Walks:
    """`sample_walks` of checked settings, with a seed that a traced graph can draw."""
    lengths = [max_length, max_length] if symmetric else [2 * max_length, 0]
    if is_traced():
        operands = _sample_walks(graph.operands(), seed, walkers, p_halt, lengths)
    else:
        operands = _sample(graph, int(seed), walkers, p_halt, lengths)
    return SampledWalks(operands, graph, max_length, symmetric)


def _fake_walks(
    graph: list[Tensor], seed: Tensor, walkers: int, p_halt: float, lengths: list[int]
) -> list[Tensor]:
    like = torch.empty(0, dtype=torch.int32, device=graph[0].device if device.serves(graph[0]) else "cpu")
    nodes = math.prod(graph[-1].shape[:-1])
    operands = [like.new_empty(nodes)]
    for steps in lengths:
        loads = like.new_empty(steps + 1, free_size(), dtype=torch.float32)
        operands += [like.new_empty(nodes + 1), like.new_empty(free_size()), loads]
    return operands


@operator(_fake_walks, anywhere=True, float32=False)
def _sample_walks(
    graph: list[Tensor], seed: Tensor, walkers: int, p_halt: float, lengths: list[int]
) -> list[Tensor]:
    return _sample(graph_of(graph), int(seed), walkers, p_halt, lengths)


def _sample(graph: Graph, seed: int, walkers: int, p_halt: float, lengths: list[int]) -> list[Tensor]:
    if not device.serves(graph.weights):
        return _on_host(graph, walkers, p_halt, lengths, np.uint64(seed % 2**64))
    adjacency = Adjacency.of(*graph.links(), sum(graph.counts))
    real = graph.real()
    rows = real.flatten().nonzero()[:, 0]
    shape = len(real), real.shape[1]
    queries, keys = (
        walk(adjacency, rows, shape, walkers, p_halt, lengths[side], seed, side) for side in (0, 1)
    )
    return [torch.arange(real.numel(), dtype=torch.int32, device=rows.device), *queries, *keys]


def _on_host(graph: Graph, walkers: int, p_halt: float, lengths: list[int], key: np.uint64) -> list[Tensor]:
    rows, (values, columns, starts) = _ordered(graph)
    columns = columns.view(np.uint32)
    starts = starts.view(np.uint32)
    links = kernel.gains(values, columns, starts, p_halt), columns, starts
    items, streams = np.divmod(rows.view(np.int32), np.int32(graph.shape[-1]))
    streams[streams >= np.array(graph.counts, np.int32)[items]] = -1

    def sample(side: int) -> tuple[np.ndarray, ...]:
        steps = lengths[side]
        expected = 1 + walkers * sum((1 - p_halt) ** step for step in range(1, steps + 1))
        room = int(len(rows) * min(expected, 16)) + min(len(rows), 1 + walkers * steps) + 1
        firsts = np.zeros(len(rows) + 1, np.uint32)
        hubs = np.empty(room, np.uint32)
        loads = np.zeros((steps + 1, room), np.float32)
        done = 0
        settings = links, streams, key, side, walkers, p_halt
        while (done := kernel.walk(*settings, done, firsts, hubs, loads)) < len(rows):
            if 2 * len(hubs) > MOST_ENTRIES:
                raise InputError(f"{walkers} walkers visit too many nodes to store; use fewer")
            hubs, loads = np.pad(hubs, (0, len(hubs))), np.pad(loads, ((0, 0), (0, len(hubs))))
        return firsts.view(np.int32), hubs[: firsts[-1]].view(np.int32), loads

    queries, keys = thread_map(sample, (0, 1))
    return [torch.from_numpy(part) for part in (rows.view(np.int32), *queries, *keys)]


def _ordered(graph: Graph) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The batch as one graph, renumbered so that a neighbourhood is still cached when it is read again.

    Returns each node's row, those without edges last, and the adjacency of those with edges.
    """
    items = len(graph.counts)
    size = graph.shape[-1]
    sources, targets, weights = graph.edges()
    if items > 1:
        parts = [graph.edges(item) for item in range(items)]
        offsets = np.repeat(size * np.arange(items), [len(part[0]) for part in parts])
        sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
        sources, targets = sources + offsets, targets + offsets
    values, columns, starts = symmetrise(sources, targets, weights.astype(np.float64), items * size)
    linked, _, adjacency = breadth_first(values, columns, starts)
    return np.concatenate([linked, np.flatnonzero(starts[1:] == starts[:-1])]).astype(np.uint32), adjacency
