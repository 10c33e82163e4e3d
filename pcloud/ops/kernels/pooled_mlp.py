"""A two-layer MLP on each member of a group, and the maximum over the members.

What makes it fast: a group's activations never leave the first-level cache, and the backward pass
visits only the member that won each channel. Both widths are multiples of `LANES`.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.lanes import LANES, add, choose, load, scale, store


@njit(cache=True, nogil=True, inline="always")
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, blocks: int) -> None:
    """`out = left @ right`, four rows at a time. `right` and `out` are cut into `blocks` lanes a row."""
    last = len(left) - 1
    for a in range(0, len(left), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        row_a, row_b, row_c, row_d = left[a], left[b], left[c], left[d]
        for block in range(blocks):
            lanes = load(right, block)
            sum_a, sum_b = scale(row_a[0], lanes), scale(row_b[0], lanes)
            sum_c, sum_d = scale(row_c[0], lanes), scale(row_d[0], lanes)
            for inner in range(1, left.shape[1]):
                lanes = load(right, inner * blocks + block)
                sum_a, sum_b = add(sum_a, scale(row_a[inner], lanes)), add(sum_b, scale(row_b[inner], lanes))
                sum_c, sum_d = add(sum_c, scale(row_c[inner], lanes)), add(sum_d, scale(row_d[inner], lanes))
            store(out, a * blocks + block, sum_a)
            store(out, b * blocks + block, sum_b)
            store(out, c * blocks + block, sum_c)
            store(out, d * blocks + block, sum_d)


@njit(cache=True, nogil=True)
def forward(
    members: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray, winners: np.ndarray
) -> None:
    """Fill (G, O) `out` and `winners`, both float32, from (G, K, C) members and weights (C, H) and (H, O)."""
    count = members.shape[1]
    hidden_width = first.shape[1]
    width = second.shape[1]
    hidden, outputs = np.empty((count, hidden_width), np.float32), np.empty((count, width), np.float32)
    flat = hidden.reshape(-1)
    blocks = width // LANES
    numbers = np.repeat(np.arange(count), LANES).astype(np.float32)
    for group in range(len(members)):
        _multiply(members[group], first, hidden, hidden_width // LANES)
        for i in range(len(flat)):
            flat[i] = np.float32(0) if flat[i] < 0 else flat[i]
        _multiply(hidden, second, outputs, blocks)
        for block in range(blocks):
            best = load(outputs, block)
            winner = load(numbers, 0)
            for member in range(1, count):
                lanes = load(outputs, member * blocks + block)
                winner = choose(lanes, best, load(numbers, member), winner)
                best = choose(lanes, best, lanes, best)
            store(out, group * blocks + block, best)
            store(winners, group * blocks + block, winner)


@njit(cache=True, nogil=True)
def backward(
    members: np.ndarray, first: np.ndarray, second: np.ndarray, winners: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of the weights `first` (C, H) and `second` (O, H)."""
    count = members.shape[1]
    blocks = first.shape[1] // LANES
    by_first = np.zeros_like(first)
    by_second = np.zeros_like(second)
    share = np.empty_like(first)
    hidden = np.empty((count, first.shape[1]), np.float32)
    by_hidden = np.empty_like(hidden)
    flat = hidden.reshape(-1)
    by_flat = by_hidden.reshape(-1)
    for group in range(len(members)):
        _multiply(members[group], first, hidden, blocks)
        for i in range(len(flat)):
            flat[i] = max(flat[i], np.float32(0))
            by_flat[i] = 0
        for channel in range(len(second)):
            factor = gradient[group, channel]
            winner = np.intp(winners[group, channel])
            for block in range(blocks):
                weight, unit = channel * blocks + block, winner * blocks + block
                store(by_second, weight, add(load(by_second, weight), scale(factor, load(hidden, unit))))
                store(by_hidden, unit, add(load(by_hidden, unit), scale(factor, load(second, weight))))
        for i in range(len(flat)):
            by_flat[i] = by_flat[i] if flat[i] > 0 else np.float32(0)
        _multiply(members[group].T, by_hidden, share, blocks)
        for row in range(share.size // LANES):
            store(by_first, row, add(load(by_first, row), load(share, row)))
    return by_first, by_second
