"""Linear attention over the entries of a sparse mask, and its gradient.

What makes it fast: one loop over a row's entries keeps the query and its sums in registers, and nodes
come in an order that keeps their neighbours cached. The backward pass goes once along the rows and once
down the columns, so every sum has one owner: threads never collide, and their number changes nothing.

Features and values are `as_rows` of (B, H, N, width), and `mask` is (1 or H, entries). `layout` is
`Walks.rows`, N and H. Each kernel works on the nodes `first:last` of every head. Indices are unsigned,
which spares Numba's test for negative ones.
"""

from typing import Any

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.rows import add_scaled, dot, load_row, prefetch_row, scaled, store_row, zero_row

# Rows lie anywhere in memory, where the processor cannot foresee them, so they are asked for early.
NODES_AHEAD = 4
ENTRIES_AHEAD = np.uint64(24)

Arrays = tuple[np.ndarray, ...]
Layout = tuple[np.ndarray, int, int]


@njit(cache=True, nogil=True, forceinline=True, error_model="numpy")
def _place(rows: np.ndarray, size: int, heads: int, node: int, head: int) -> tuple[Any, Any]:
    """What to add to a row of the flattened batch to find this head's features, and the node's own place."""
    row = rows[np.uint64(min(node, len(rows) - 1))]
    base = (np.int64(row // np.uint32(size)) * (heads - 1) + head) * size
    return base, base + row


@njit(cache=True, nogil=True, forceinline=True, error_model="numpy")
def _inverse(denominator: Any, floor: Any, zero: Any) -> Any:
    return zero if denominator <= floor else np.float32(1) / denominator


@njit(cache=True, nogil=True, error_model="numpy")
def forward(
    pattern: Arrays,
    layout: Layout,
    mask: np.ndarray,
    inputs: Arrays,
    floor: float,
    totals: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Fill `out`. A row whose denominator is not above `floor` gets zero.

    Unless `totals` is empty, the denominators start from it, and the numerators from `out`.
    """
    starts, columns = pattern
    rows, size, heads = layout
    q, k, v = inputs
    zero = mask.dtype.type(0)
    end = np.uint64(len(columns) - 1)
    for head in range(heads):
        weights = mask[head % len(mask)]
        for node in range(first, last):
            _, soon = _place(rows, size, heads, node + NODES_AHEAD, head)
            prefetch_row(q, soon)
            prefetch_row(out, soon)
            base, own = _place(rows, size, heads, node, head)
            query = load_row(q, own)
            mixed = load_row(out, own) if len(totals) else zero_row(v)
            total = totals[own] if len(totals) else zero
            for entry in range(starts[node], starts[node + 1]):
                soon = base + columns[min(entry + ENTRIES_AHEAD, end)]
                prefetch_row(k, soon)
                prefetch_row(v, soon)
                key = base + columns[entry]
                share = weights[entry] * dot(query, load_row(k, key))
                mixed = add_scaled(mixed, share, load_row(v, key))
                total = total + share
            store_row(out, own, scaled(_inverse(total, floor, zero), mixed))


@njit(cache=True, nogil=True, error_model="numpy")
def backward_rows(
    pattern: Arrays,
    layout: Layout,
    mask: np.ndarray,
    inputs: Arrays,
    floor: float,
    totals: np.ndarray,
    outputs: Arrays,
    first: int,
    last: int,
) -> None:
    """Fill the gradients of q and of each head's mask, and the (H, entries, 2) `notes`.

    An entry's notes are the gradient of its score and its share of the output. Unless it is empty, `totals`
    holds what each row's denominator and its numerator times the output's gradient start from. It is left
    with the denominator's inverse and with the output times its gradient.
    """
    starts, columns = pattern
    rows, size, heads = layout
    zero = mask.dtype.type(0)
    q, k, v, by_out = inputs
    end = np.uint64(len(columns) - 1)
    for head in range(heads):
        weights = mask[head % len(mask)]
        by_q = outputs[0]
        by_mask = outputs[1][head]
        notes = outputs[2][head]
        for node in range(first, last):
            _, soon = _place(rows, size, heads, node + NODES_AHEAD, head)
            prefetch_row(q, soon)
            prefetch_row(by_out, soon)
            prefetch_row(by_q, soon)
            base, own = _place(rows, size, heads, node, head)
            query = load_row(q, own)
            outer = load_row(by_out, own)
            total = totals[own, 0] if len(totals) else zero
            mean = totals[own, 1] if len(totals) else zero
            for entry in range(starts[node], starts[node + 1]):
                soon = base + columns[min(entry + ENTRIES_AHEAD, end)]
                prefetch_row(k, soon)
                prefetch_row(v, soon)
                key = base + columns[entry]
                score, pull = dot(query, load_row(k, key)), dot(outer, load_row(v, key))
                notes[entry, 0] = pull
                notes[entry, 1] = score
                share = weights[entry] * score
                total = total + share
                mean = mean + share * pull
            inverse = _inverse(total, floor, zero)
            if len(totals):
                totals[own, 0] = inverse
                totals[own, 1] = mean * inverse
            summed = zero_row(q)
            for entry in range(starts[node], starts[node + 1]):
                pull = inverse * (notes[entry, 0] - mean * inverse)
                score = notes[entry, 1]
                weight = weights[entry]
                summed = add_scaled(summed, pull * weight, load_row(k, base + columns[entry]))
                notes[entry, 0] = pull * weight
                notes[entry, 1] = score * weight * inverse
                by_mask[entry] = pull * score
            store_row(by_q, own, summed)


@njit(cache=True, nogil=True, error_model="numpy")
def backward_columns(
    transpose: Arrays,
    layout: Layout,
    notes: np.ndarray,
    inputs: Arrays,
    outputs: Arrays,
    first: int,
    last: int,
) -> None:
    """Fill the gradients of k and v, from q, the output's gradient and the notes of `backward_rows`."""
    starts, queries, entries = transpose
    rows, size, heads = layout
    q, by_out = inputs
    by_k, by_v = outputs
    for head in range(heads):
        noted = notes[head]
        for node in range(first, last):
            _, soon = _place(rows, size, heads, node + NODES_AHEAD, head)
            prefetch_row(by_k, soon)
            prefetch_row(by_v, soon)
            base, own = _place(rows, size, heads, node, head)
            of_key, of_value = zero_row(by_k), zero_row(by_v)
            for place in range(starts[node], starts[node + 1]):
                query = base + queries[place]
                entry = entries[place]
                of_key = add_scaled(of_key, noted[entry, 0], load_row(q, query))
                of_value = add_scaled(of_value, noted[entry, 1], load_row(by_out, query))
            store_row(by_k, own, of_key)
            store_row(by_v, own, of_value)
