"""The GRF mask in compressed rows: a pattern that the walks fix, and values that depend on f."""

from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcloud.errors import InputError
from pcloud.ops.kernels import grf_mask as kernel
from pcloud.ops.kernels.threads import thread_map
from pcloud.ops.pairs import Pairs

MOST_ENTRIES = 2**31 - 1  # the kernels number them in 32 bits
PARTS = 4  # of the rows, whatever the threads, so that the gradient of f is always summed in one order
FEWEST_ROWS = 2048  # in a part


class Visits(NamedTuple):
    """One set of walks: an estimate of Phi, kept by step so that any f can be applied.

    Nodes are numbered as in `Walks.rows`. A hub is a node in its role as a place that walkers visit.
    """

    starts: np.ndarray  # node i has the entries `starts[i] : starts[i + 1]`
    hubs: np.ndarray  # each entry's hub
    loads: np.ndarray  # (steps + 1, at least the entries)

    def phi(self, f: Tensor) -> np.ndarray:
        """Each entry's value for the (steps + 1,) coefficients `f`."""
        return kernel.weigh(self.loads, len(self.hubs), f.detach().contiguous().numpy())


class Pattern:
    """Node i of `Walks.rows` attends to the rows `columns[starts[i] : starts[i + 1]]` of the flat batch."""

    def __init__(self, rows: np.ndarray, queries: Visits, keys: Visits) -> None:
        self.rows = rows
        self.queries = queries
        self.keys = keys
        hub_starts, visitors, self.key_entries = kernel.transpose(keys.starts, keys.hubs, rows)
        self.links = queries.starts, queries.hubs, hub_starts, visitors
        parts = min(PARTS, 1 + len(rows) // FEWEST_ROWS)
        self.parts = list(pairwise(len(rows) * part // parts for part in range(parts + 1)))
        found = thread_map(lambda part: kernel.pattern(self.links, *part), self.parts)
        lengths, self.columns = map(np.concatenate, zip(*found, strict=True))
        if len(self.columns) > MOST_ENTRIES:
            raise InputError(
                f"the mask has {len(self.columns):,} entries; use fewer walkers or shorter walks"
            )
        self.starts = np.zeros(len(rows) + 1, np.uint32)
        np.cumsum(lengths, out=self.starts[1:])

    @cached_property
    def nodes(self) -> np.ndarray:
        """The inverse of `rows`."""
        nodes = np.empty_like(self.rows)
        nodes[self.rows] = np.arange(len(nodes))
        return nodes

    @cached_property
    def transpose(self) -> kernel.Arrays:
        """For backward passes: each key's start, and the rows and entries of the queries that see it."""
        return kernel.transpose(self.starts, self.nodes.take(self.columns), self.rows)

    def pairs(self, device: torch.device) -> tuple[Pairs, Tensor, Tensor]:
        """The entries on `device`, with `rows` and `nodes`."""
        arrays = self.starts, self.columns, self.rows, self.nodes
        starts, columns, rows, nodes = (torch.from_numpy(part.view(np.int32)).to(device) for part in arrays)
        return Pairs.of(starts, columns), rows.long(), nodes.long()

    def values(self, of_queries: Tensor, of_keys: Tensor) -> Float[Tensor, "heads entries"]:
        """The mask for each row of `Walks.coefficients(f)`, with a gradient."""
        return _Values.apply(of_queries, of_keys, self)


class _Values(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, of_queries: Tensor, of_keys: Tensor, pattern: Pattern) -> Tensor:
        context.pattern = pattern
        context.products = []
        mask = of_queries.new_empty(len(of_queries), len(pattern.columns))
        for ours, theirs, out in zip(of_queries, of_keys, mask.numpy(), strict=True):
            phi = pattern.queries.phi(ours), pattern.keys.phi(theirs).take(pattern.key_entries)
            context.products.append((pattern.links, (pattern.starts, pattern.columns), phi))
            thread_map(partial(_on_part, kernel.multiply, context.products[-1], (out,)), pattern.parts)
        return mask

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        pattern = context.pattern
        by_queries = []
        by_keys = []
        for product, by_mask in zip(context.products, gradient.contiguous().numpy(), strict=True):
            by_ours, by_theirs = map(np.empty_like, product[2])
            work = partial(_on_part, kernel.multiply_backward, product, (by_mask, by_ours))
            by_theirs[pattern.key_entries] = sum(thread_map(work, pattern.parts))
            by_queries.append(kernel.weigh_backward(pattern.queries.loads, by_ours))
            by_keys.append(kernel.weigh_backward(pattern.keys.loads, by_theirs))
        return torch.from_numpy(np.stack(by_queries)), torch.from_numpy(np.stack(by_keys)), None


def _on_part(function: Any, product: tuple, arrays: kernel.Arrays, part: tuple[int, int]) -> Any:
    return function(*product, *part, *arrays)
