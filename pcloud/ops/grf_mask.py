"""The GRF mask on the host, in compressed rows: a pattern that the walks fix, and values that depend on f."""

from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from pcloud.errors import InputError
from pcloud.ops.kernels import grf_mask as kernel
from pcloud.ops.kernels.hubs import Visitors
from pcloud.ops.kernels.threads import thread_map
from pcloud.ops.visits import CROWD, Visits, is_crowded, split_walks

MOST_ENTRIES = 2**31 - 1  # the kernels number them in 32 bits
PARTS = 4  # of the rows, whatever the threads, so that the gradient of f is always summed in one order
FEWEST_ROWS = 2048  # in a part

_FOUND = WeakTensorKeyDictionary()  # layers share a pattern, for as long as its walks live

Phi = tuple[np.ndarray, np.ndarray]  # the values of the queries' entries and of the keys'


class Side(NamedTuple):
    """`Visits` as the kernels read them."""

    starts: np.ndarray
    hubs: np.ndarray
    loads: np.ndarray

    @staticmethod
    def of(visits: Visits) -> "Side":
        """Without a copy."""
        return Side(
            _unsigned(visits.starts), _unsigned(visits.hubs), visits.loads.detach().contiguous().numpy()
        )


class ByHub(NamedTuple):
    """A side's entries, listed by their hubs."""

    starts: np.ndarray
    rows: np.ndarray  # of the flattened batch
    entries: np.ndarray

    def emptied(self, hubs: np.ndarray) -> "ByHub":
        """Without the visitors of the hubs that a mask marks."""
        sizes = np.diff(self.starts)
        kept = np.repeat(~hubs, sizes)
        return ByHub(
            np.append(0, (sizes * ~hubs).cumsum()).astype(np.uint32), self.rows[kept], self.entries[kept]
        )

    def only(self, hubs: np.ndarray) -> "ByHub":
        """The lists of the hubs that a mask marks."""
        starts, rows, entries = self.emptied(~hubs)
        return ByHub(starts[np.append(hubs, True)].astype(np.int64), rows.astype(np.int64), entries)

    def weighed(self, phi: np.ndarray) -> Visitors:
        """With their values in `phi`."""
        return self.starts, self.rows, phi.take(self.entries)


class Pattern:
    """Node i attends to the rows `columns[starts[i] : starts[i + 1]]` of the flat batch, and via `crowds`.

    Attributes:
        rows: each node's own row.
        crowds: the queries and the keys that visit crowded hubs, or None.
    """

    def __init__(self, rows: Tensor, queries: Visits, keys: Visits) -> None:
        self.rows = _unsigned(rows)
        self.sides = Side.of(queries), Side.of(keys)
        self.crowds: tuple[ByHub, ByHub] | None = None
        visitors = self._by_hub(1)
        sizes = np.diff(visitors.starts).astype(np.int64)
        if sizes.max() > CROWD:
            crowded = is_crowded(np.bincount(self.sides[0].hubs, minlength=len(sizes)), sizes)
            if crowded.any():
                self.crowds = self._by_hub(0).only(crowded), visitors.only(crowded)
                visitors = visitors.emptied(crowded)
        self._key_entries = visitors.entries
        self._links = *self.sides[0][:2], visitors.starts, visitors.rows
        parts = min(PARTS, 1 + len(rows) // FEWEST_ROWS)
        self._parts = list(pairwise(len(rows) * part // parts for part in range(parts + 1)))
        found = thread_map(lambda part: kernel.pattern(self._links, *part), self._parts)
        lengths, self.columns = map(np.concatenate, zip(*found, strict=True))
        if len(self.columns) > MOST_ENTRIES:
            raise InputError(
                f"the mask has {len(self.columns):,} entries; use fewer walkers or shorter walks"
            )
        self.starts = np.zeros(len(rows) + 1, np.uint32)
        np.cumsum(lengths, out=self.starts[1:])

    @staticmethod
    def of(walks: list[Tensor]) -> "Pattern":
        """That of `Walks.operands`, found on first use."""
        if walks[0] not in _FOUND:
            _FOUND[walks[0]] = Pattern(*split_walks(walks))
        return _FOUND[walks[0]]

    def _by_hub(self, side: int) -> ByHub:
        return ByHub(*kernel.transpose(*self.sides[side][:2], self.rows))

    @cached_property
    def transpose(self) -> kernel.Arrays:
        """For backward passes: each key's start, and the rows and entries of the queries that see it."""
        nodes = np.empty_like(self.rows)
        nodes[self.rows] = np.arange(len(nodes))
        return kernel.transpose(self.starts, nodes.take(self.columns), self.rows)

    def phi(self, of_queries: Tensor, of_keys: Tensor) -> list[Phi]:
        """For each row of `Walks.coefficients(f)`."""
        ours, theirs = (
            [kernel.weigh(side.loads, len(side.hubs), row) for row in f.detach().contiguous().numpy()]
            for side, f in zip(self.sides, (of_queries, of_keys), strict=True)
        )
        return list(zip(ours, theirs, strict=True))

    def values(self, phis: list[Phi]) -> np.ndarray:
        """The (len(phis), entries) mask."""
        mask = np.empty((len(phis), len(self.columns)), phis[0][0].dtype)
        for phi, out in zip(phis, mask, strict=True):
            self._on_parts(kernel.multiply, phi, out)
        return mask

    def values_backward(self, phi: Phi, by_mask: np.ndarray) -> Phi:
        """The gradient of one row of `values`."""
        by_ours, by_theirs = map(np.zeros_like, phi)
        by_theirs[self._key_entries] = sum(self._on_parts(kernel.multiply_backward, phi, by_mask, by_ours))
        return by_ours, by_theirs

    def _on_parts(self, function: Any, phi: Phi, *arrays: np.ndarray) -> list[Any]:
        work = partial(
            function, self._links, (self.starts, self.columns), (phi[0], phi[1].take(self._key_entries))
        )
        return thread_map(lambda part: work(*part, *arrays), self._parts)


def _unsigned(indices: Tensor) -> np.ndarray:
    """Detached, so that the array does not keep the tensor, and with it its own pattern, alive."""
    return indices.detach().int().contiguous().numpy().view(np.uint32)
