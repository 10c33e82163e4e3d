"""The GRF mask in tensors, for any device: where the walks of two rows share a hub."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.ops.device.lists import entries_of, grouped
from pcloud.ops.operators import free_size, is_traced, operator
from pcloud.ops.pairs import Pairs
from pcloud.ops.visits import is_crowded, split_walks

Indices = Int[Tensor, " some"]


class Crowd(NamedTuple):
    """One side's visits to crowded hubs, which are numbered from 0."""

    entries: Indices
    rows: Indices
    hubs: Indices


class Product(NamedTuple):
    """Meeting n adds the product of Phi's entries `ours[n]` and `theirs[n]` to pair `places[n]`."""

    ours: Indices
    theirs: Indices
    places: Indices
    crowded: Indices  # the hubs that have no meetings here
    pairs: Pairs
    readers: Crowd
    writers: Crowd

    @staticmethod
    def of(walks: list[Tensor], device: torch.device) -> "Product":
        """That of `Walks.operands`, found where they are."""
        parts = [part.to(device) for part in (_grf_product(walks) if is_traced() else _find(walks))]
        ours, theirs, places, crowded = parts[:4]
        return Product(
            ours, theirs, places, crowded, Pairs(*parts[4:7]), Crowd(*parts[7:10]), Crowd(*parts[10:])
        )

    def sums(
        self,
        phi: tuple[Float[Tensor, "#heads entries"], Float[Tensor, "#heads entries"]],
        q: Float[Tensor, "heads rows features"],
        k: Float[Tensor, "heads rows features"],
        v: Float[Tensor, "heads rows channels"],
    ) -> Float[Tensor, "heads rows channels"]:
        """`sum_j M_ij (q_i . k_j) v_j`."""
        terms = phi[0][:, self.ours] * phi[1][:, self.theirs]
        mask = terms.new_zeros(terms.shape[0], self.pairs.columns.shape[0]).index_add(1, self.places, terms)
        sums = self.pairs.sums(mask * self.pairs.dots(q, k), v)
        if not is_traced() and not len(self.crowded):
            return sums
        entries, rows, hubs = self.writers
        products = (phi[1][:, entries, None] * k[:, rows])[..., None] * v[:, rows, None]
        summed = products.new_zeros(v.shape[0], self.crowded.shape[0], *products.shape[2:])
        summed = summed.index_add(1, hubs, products)
        entries, rows, hubs = self.readers
        read = ((phi[0][:, entries, None] * q[:, rows])[..., None] * summed[:, hubs]).sum(2)
        return sums.index_add(1, rows, read)


def _find(walks: list[Tensor]) -> list[Tensor]:
    rows, *sides = split_walks(walks)
    count = len(rows)
    our_rows, their_rows = (rows.long()[side.owners()] for side in sides)
    our_hubs, their_hubs = (side.hubs.long() for side in sides)
    crowded = is_crowded(our_hubs.bincount(minlength=count), their_hubs.bincount(minlength=count))
    numbers = crowded.cumsum(0) - 1
    crowds = []
    for own_rows, hubs in ((our_rows, our_hubs), (their_rows, their_hubs)):
        entries = crowded[hubs].nonzero().flatten()
        crowds += [entries, own_rows[entries], numbers[hubs[entries]]]

    kept = (~crowded[their_hubs]).nonzero().flatten()
    hubs, order = their_hubs[kept].sort(stable=True)
    visitors = grouped(hubs, kept[order], count)
    ours, theirs = entries_of(visitors, our_hubs)
    theirs = visitors.columns[theirs]
    met, places = (our_rows[ours] * count + their_rows[theirs]).unique(return_inverse=True)
    return [
        ours,
        theirs,
        places,
        crowded.nonzero().flatten(),
        *grouped(met // count, met % count, count),
        *crowds,
    ]


def _fake_product(walks: list[Tensor]) -> list[Tensor]:
    meetings, crowded, pairs, readers, writers = (free_size() for _ in range(5))
    sizes = [*[meetings] * 3, crowded, walks[0].shape[0] + 1, pairs, pairs, *[readers] * 3, *[writers] * 3]
    return [walks[0].new_empty(size, dtype=torch.int64) for size in sizes]


@operator(_fake_product, anywhere=True, float32=False)
def _grf_product(walks: list[Tensor]) -> list[Tensor]:
    return _find(walks)
