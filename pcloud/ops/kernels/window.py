"""Softmax attention over each node's window, and its gradient.

What makes it fast: rows are read where they lie, as whole vectors, and nothing is stored for a pair. The
backward pass finds each weight again from the logarithm of its query's sum. Windows are symmetric, so a node
also gathers the gradients of its key and value, and no two threads write to one row.

Arrays are (heads, nodes, width), with widths padded to a multiple of 16. The queries are already scaled.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.lanes import LANES, load, store
from pcloud.ops.kernels.ranking import dot, filled, multiply_add

Arrays = tuple[np.ndarray, ...]


@njit(cache=True, nogil=True)
def _products(own: np.ndarray, row: int, others: np.ndarray, window: np.ndarray, out: np.ndarray) -> None:
    """`out = others[window] @ own[row]`."""
    parts = own.shape[1] // LANES
    for slot in range(len(window)):
        total = own.dtype.type(0)
        for part in range(parts):
            total += dot(load(own, row * parts + part), load(others, window[slot] * parts + part))
        out[slot] = total


@njit(cache=True, nogil=True)
def _mix(out: np.ndarray, row: int, others: np.ndarray, window: np.ndarray, shares: np.ndarray) -> None:
    """`out[row] = shares @ others[window]`."""
    parts = out.shape[1] // LANES
    for part in range(parts):
        total = filled(out, 0)
        for slot in range(len(window)):
            total = multiply_add(shares[slot], load(others, window[slot] * parts + part), total)
        store(out, row * parts + part, total)


@njit(cache=True, nogil=True, error_model="numpy")
def forward(
    windows: Arrays, inputs: Arrays, out: np.ndarray, logs: np.ndarray, start: int, stop: int
) -> None:
    """Mix the values for a range of nodes, and note the logarithm of each softmax's sum."""
    starts, members = windows
    weights = np.empty(len(starts), out.dtype)
    for head in range(len(out)):
        queries = inputs[0][head]
        keys = inputs[1][head]
        values = inputs[2][head]
        mixed = out[head]
        for node in range(start, stop):
            window = members[starts[node] : starts[node + 1]]
            _products(queries, node, keys, window, weights)
            peak = weights[0]
            total = out.dtype.type(0)
            for slot in range(len(window)):
                peak = max(peak, weights[slot])
            for slot in range(len(window)):
                weights[slot] = np.exp(weights[slot] - peak)
                total += weights[slot]
            for slot in range(len(window)):
                weights[slot] /= total
            logs[head, node] = np.float64(peak) + np.log(total)
            _mix(mixed, node, values, window, weights)


@njit(cache=True, nogil=True)
def backward(
    windows: Arrays,
    inputs: Arrays,
    by_out: np.ndarray,
    logs: np.ndarray,
    means: np.ndarray,
    by_inputs: Arrays,
    start: int,
    stop: int,
) -> None:
    """Write the gradients of a range of nodes. `means` is each output's product with its gradient."""
    starts, members = windows
    number = by_out.dtype.type
    weights, by_scores = np.empty(len(starts), by_out.dtype), np.empty(len(starts), by_out.dtype)
    for head in range(len(by_out)):
        queries = inputs[0][head]
        keys = inputs[1][head]
        values = inputs[2][head]
        by_mixed = by_out[head]
        by_queries, by_keys, by_values = by_inputs[0][head], by_inputs[1][head], by_inputs[2][head]
        for node in range(start, stop):
            window = members[starts[node] : starts[node + 1]]
            _products(queries, node, keys, window, weights)
            _products(by_mixed, node, values, window, by_scores)
            for slot in range(len(window)):
                weight = np.exp(number(weights[slot] - logs[head, node]))
                by_scores[slot] = weight * (by_scores[slot] - means[head, node])
            _mix(by_queries, node, keys, window, by_scores)

            _products(keys, node, queries, window, weights)
            _products(values, node, by_mixed, window, by_scores)
            for slot, other in enumerate(window):
                weights[slot] = np.exp(number(weights[slot] - logs[head, other]))
                by_scores[slot] = weights[slot] * (by_scores[slot] - means[head, other])
            _mix(by_keys, node, queries, window, by_scores)
            _mix(by_values, node, by_mixed, window, weights)
