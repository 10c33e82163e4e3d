"""Softmax attention over each query's chosen keys, and its gradient.

What makes it fast: rows are read where they lie, as whole vectors, so no (N, k, width) array is
gathered. Arrays are (heads, rows, width), with widths padded to a multiple of 16; an id of -1 is an
empty slot, and those come last.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.lanes import LANES, load, store
from pcloud.ops.kernels.ranking import dot, filled, multiply_add


@njit(cache=True, nogil=True, inline="always")
def _chosen(ids: np.ndarray, head: int, row: int) -> int:
    count = ids.shape[2]
    while ids[head, row, count - 1] < 0:
        count -= 1
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def forward(
    ids: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    scale: float,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Turn the falling scores in `weights` into weights and mix, for a range of all the heads' queries."""
    parts = values.shape[2] // LANES
    for query in range(start, stop):
        head, row = divmod(query, ids.shape[1])
        count = _chosen(ids, head, row)
        peak = weights[head, row, 0]
        total = weights.dtype.type(0)
        for slot in range(count):
            weights[head, row, slot] = np.exp(weights.dtype.type(scale) * (weights[head, row, slot] - peak))
            total += weights[head, row, slot]
        for slot in range(count):
            weights[head, row, slot] /= total
        for part in range(parts):
            mixed = filled(values, 0)
            for slot in range(count):
                key = head * values.shape[1] + ids[head, row, slot]
                mixed = multiply_add(weights[head, row, slot], load(values, key * parts + part), mixed)
            store(out, query * parts + part, mixed)


@njit(cache=True, nogil=True)
def backward(
    ids: np.ndarray,
    weights: np.ndarray,
    inputs: tuple[np.ndarray, np.ndarray, np.ndarray],
    scale: float,
    by_out: np.ndarray,
    by_inputs: tuple[np.ndarray, np.ndarray, np.ndarray],
    start: int,
    stop: int,
) -> None:
    """Add to the gradients of the queries, keys and values of a range of heads, always in one order."""
    queries, keys, values = inputs
    by_queries, by_keys, by_values = by_inputs
    key_parts, parts = keys.shape[2] // LANES, values.shape[2] // LANES
    by_scores = np.empty(ids.shape[2], weights.dtype)
    for query in range(start * ids.shape[1], stop * ids.shape[1]):
        head, row = divmod(query, ids.shape[1])
        used = False
        for channel in range(by_out.shape[2]):
            if by_out[head, row, channel] != 0:
                used = True
                break
        if not used:  # a padding query may be NaN, and zero times NaN would reach real keys
            continue
        count = _chosen(ids, head, row)
        mean = weights.dtype.type(0)
        for slot in range(count):
            key = head * keys.shape[1] + ids[head, row, slot]
            weight = weights[head, row, slot]
            by_weight = weights.dtype.type(0)
            for part in range(parts):
                at = key * parts + part
                gradient = load(by_out, query * parts + part)
                by_weight += dot(gradient, load(values, at))
                store(by_values, at, multiply_add(weight, gradient, load(by_values, at)))
            by_scores[slot] = by_weight
            mean += weight * by_weight
        for slot in range(count):
            by_scores[slot] = weights.dtype.type(scale) * weights[head, row, slot] * (by_scores[slot] - mean)
        for part in range(key_parts):
            own = load(queries, query * key_parts + part)
            total = filled(queries, 0)
            for slot in range(count):
                at = (head * keys.shape[1] + ids[head, row, slot]) * key_parts + part
                total = multiply_add(by_scores[slot], load(keys, at), total)
                store(by_keys, at, multiply_add(by_scores[slot], own, load(by_keys, at)))
            store(by_queries, query * key_parts + part, total)
