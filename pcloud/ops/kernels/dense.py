"""A linear layer with what goes before and after it, in one pass over narrow rows.

What makes it fast: six rows by 32 columns of sums stay in AVX-512 registers, and a tile of rows is
normalised, multiplied, rectified and added to while it is in the first cache.
"""

import numpy as np
from numba import njit

from pcloud.ops.kernels.lanes import LANES, add, choose, load, scale, spread, store

ROWS = 6
COLUMNS = 2 * LANES
FAST = {"reassoc", "contract"}


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _normalise(row: np.ndarray, epsilon: float) -> None:
    mean = squares = np.float32(0)
    for column in range(len(row)):
        mean += row[column]
    mean /= np.float32(len(row))
    for column in range(len(row)):
        squares += (row[column] - mean) * (row[column] - mean)
    factor = np.float32(1) / np.sqrt(squares / np.float32(len(row)) + np.float32(epsilon))
    for column in range(len(row)):
        row[column] = (row[column] - mean) * factor


@njit(cache=True, nogil=True, forceinline=True)
def _step(sums: tuple, factor: float, left: object, right: object) -> tuple:
    return add(sums[0], scale(factor, left)), add(sums[1], scale(factor, right))


@njit(cache=True, nogil=True)
def _multiply(tile: np.ndarray, weights: np.ndarray, bias: np.ndarray, floor: float, out: np.ndarray) -> None:
    """`out = max(tile @ weights + bias, floor)`, for `ROWS` rows."""
    stride = weights.shape[1] // LANES
    least = spread(np.float32(floor))
    for block in range(0, stride, 2):
        a = b = c = d = e = f = load(bias, block), load(bias, block + 1)
        for inner in range(len(weights)):
            left, right = load(weights, inner * stride + block), load(weights, inner * stride + block + 1)
            a, b = _step(a, tile[0, inner], left, right), _step(b, tile[1, inner], left, right)
            c, d = _step(c, tile[2, inner], left, right), _step(d, tile[3, inner], left, right)
            e, f = _step(e, tile[4, inner], left, right), _step(f, tile[5, inner], left, right)
        for row, sums in enumerate((a, b, c, d, e, f)):
            store(out, row * stride + block, choose(sums[0], least, sums[0], least))
            store(out, row * stride + block + 1, choose(sums[1], least, sums[1], least))


@njit(cache=True, nogil=True)
def forward(
    inputs: tuple[np.ndarray, ...],
    epsilon: float,
    layers: tuple[tuple[np.ndarray, np.ndarray], ...],
    residual: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Fill the rows `first:last` of `out`.

    The inputs are set side by side, normalised if `epsilon` is not 0, and taken through one layer, or two
    with a ReLU between. A layer is (inputs, outputs) weights and a bias, padded to whole `COLUMNS`.
    `residual` is added unless it is empty.
    """
    tile = np.zeros((ROWS, len(layers[0][0])), np.float32)
    hidden = np.empty((ROWS, len(layers[0][1])), np.float32)
    result = np.empty((ROWS, len(layers[-1][1])), np.float32)
    for start in range(first, last, ROWS):
        count = min(ROWS, last - start)
        for row in range(count):
            own, used = tile[row], np.uint64(0)
            for part in inputs:
                given = part[start + row]
                for column in range(np.uint64(len(given))):
                    own[used + column] = given[column]
                used += np.uint64(len(given))
            if epsilon:
                _normalise(own, epsilon)
        if len(layers) > 1:
            _multiply(tile, layers[0][0], layers[0][1], 0.0, hidden)
        _multiply(hidden if len(layers) > 1 else tile, layers[-1][0], layers[-1][1], -np.inf, result)
        for row in range(count):
            found, target = result[row], out[start + row]
            if len(residual):
                before = residual[start + row]
                for column in range(len(target)):
                    target[column] = found[column] + before[column]
            else:
                for column in range(len(target)):
                    target[column] = found[column]
