"""Lists of differing lengths in compressed rows, and a graph's adjacency as such lists."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.ops.pairs import Pairs


class Adjacency(NamedTuple):
    """Each node's neighbours, and the float64 weights of those edges."""

    pairs: Pairs
    weights: Float[Tensor, " pairs"]

    @staticmethod
    def of(sources: Tensor, targets: Tensor, weights: Tensor, count: int) -> "Adjacency":
        """`max(w, w^T)` without zeros or self-loops. Neighbours come in the order of their first mention."""
        keys = torch.stack([sources * count + targets, targets * count + sources], 1).flatten()
        keys, slots = keys.unique(return_inverse=True)
        mentions = torch.arange(len(slots), device=slots.device)
        first = torch.full_like(keys, len(slots)).scatter_reduce(0, slots, mentions, "amin")
        weights = weights.double().repeat_interleave(2)
        weights = weights.new_zeros(len(keys)).scatter_reduce(0, slots, weights, "amax")
        kept = ((weights > 0) & (keys // count != keys % count)).nonzero()[:, 0]
        kept = kept[(keys // count * len(slots) + first)[kept].argsort()]
        return Adjacency(grouped(keys[kept] // count, keys[kept] % count, count), weights[kept])

    def degrees(self) -> Float[Tensor, " nodes"]:
        """The sum of each node's weights."""
        return self.weights.new_zeros(len(self.pairs.starts) - 1).index_add_(
            0, self.pairs.owners, self.weights
        )


def grouped(owners: Int[Tensor, " pairs"], columns: Int[Tensor, " pairs"], count: int) -> Pairs:
    """Pairs whose `owners` ascend, as `count` lists."""
    return Pairs(torch.searchsorted(owners, torch.arange(count + 1, device=owners.device)), owners, columns)


def entries_of(lists: Pairs, rows: Int[Tensor, " chosen"]) -> tuple[Tensor, Tensor]:
    """Every entry of the chosen lists: its list's place in `rows`, and its own place in `lists`."""
    firsts = lists.starts[rows]
    sizes = lists.starts.diff()[rows]
    places = torch.repeat_interleave(sizes)
    return places, torch.arange(len(places), device=rows.device) + (firsts + sizes - sizes.cumsum(0))[places]


def connected_pieces(sources: Tensor, targets: Tensor, count: int) -> Int[Tensor, " count"]:
    """Each node's piece, numbered in the order of their first nodes. Edges are given in both directions."""
    roots = torch.arange(count, device=sources.device)
    while True:
        # Hang each root under the lowest beside it, and halve the way up.
        lower = roots.scatter_reduce(0, roots[sources], roots[targets], "amin")
        if torch.equal(lower := lower[lower], roots):
            return roots.unique(return_inverse=True)[1]
        roots = lower
