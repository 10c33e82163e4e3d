"""A linear layer with what goes before and after it, in one pass over narrow rows.

What makes it fast: six rows of sums stay in twelve vector registers, and no row is copied. The sums are
normalised, rectified and added to on their way out.

A layer is its weights, flattened from (blocks, inputs, `COLUMNS`), a bias, and a place for each vector of its
outputs: that of the first row and the step to the next row's, both in vectors.
"""

import numpy as np
from llvmlite.binding import get_host_cpu_features

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.lanes import LANES, add, choose, load, scale, spread, store
from pcloud.ops.kernels.rows import prefetch_row

ROWS = 6
VECTORS = 2 if get_host_cpu_features().get("avx512f") else 1  # with one, the second sums are compiled away
COLUMNS = VECTORS * LANES

Arrays = tuple[np.ndarray, ...]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _inverse_deviations(rows: np.ndarray, start: int, epsilon: float, out: np.ndarray) -> None:
    """Sums are taken about a row's first value, so that a large mean cancels nothing."""
    width = np.float32(rows.shape[1])
    for row in range(np.uint64(start), np.uint64(start + ROWS)):
        total = squares = np.float32(0)
        for column in range(np.uint64(rows.shape[1])):
            value = rows[row, column] - rows[row, 0]
            total += value
            squares += value * value
        out[row - np.uint64(start)] = (squares - total * total / width) / width + np.float32(epsilon)
    for row in range(ROWS):
        out[row] = np.float32(1) / np.sqrt(out[row])


@njit(cache=True, nogil=True, forceinline=True)
def _step(sums: tuple, factor: float, left: object, right: object) -> tuple:
    return add(sums[0], scale(factor, left)), add(sums[1], scale(factor, right))


@njit(cache=True, nogil=True)
def _multiply(
    inputs: Arrays,
    start: int,
    layer: Arrays,
    scales: np.ndarray,
    floor: float,
    residual: np.ndarray,
    out: np.ndarray,
    target: int,
) -> None:
    """`max(scales * inputs @ weights + bias + residual, floor)` of `ROWS` rows from `start`, to `target`."""
    weights, bias, places = layer
    least, zero = spread(np.float32(floor)), spread(np.float32(0))
    line = 0
    for block in range(0, len(places), VECTORS):
        a = b = c = d = e = f = zero, zero
        for part in inputs:
            tile = part[start:]
            for inner in range(np.uint64(part.shape[1])):
                left, right = load(weights, line), load(weights, line + VECTORS - 1)
                a, b = _step(a, tile[0, inner], left, right), _step(b, tile[1, inner], left, right)
                c, d = _step(c, tile[2, inner], left, right), _step(d, tile[3, inner], left, right)
                e, f = _step(e, tile[4, inner], left, right), _step(f, tile[5, inner], left, right)
                line += VECTORS
        for row, sums in enumerate((a, b, c, d, e, f)):
            for vector in range(VECTORS):
                place = places[block + vector, 0] + (target + row) * places[block + vector, 1]
                found = add(load(bias, block + vector), scale(scales[row], sums[vector]))
                if len(residual):
                    found = add(found, load(residual, place))
                store(out, place, choose(least, found, least, found))


@njit(cache=True, nogil=True, forceinline=True)
def _prefetch(flat: np.ndarray, start: int, width: int) -> None:
    for place in range(start * width, min((start + ROWS) * width, len(flat)), LANES):
        prefetch_row(flat, place)


@njit(cache=True, nogil=True)
def forward(
    inputs: Arrays,
    epsilon: float,
    layers: tuple[Arrays, ...],
    residual: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Fill the rows `first:last`, at least `ROWS` of them, of the flat `out`.

    The inputs, side by side, pass one layer, or two with a ReLU between. If `epsilon` is not 0 there is one
    input, which is divided by its deviation. `residual` is laid out as `out` is, or else empty.
    """
    hidden = np.empty((ROWS, len(layers[0][1])), np.float32)
    flat, none = hidden.ravel(), residual[:0]
    scales, ones = np.ones(ROWS, np.float32), np.ones(ROWS, np.float32)
    for row in range(first, last, ROWS):
        start = min(row, last - ROWS)
        for part in inputs:
            _prefetch(part.reshape(-1), start + ROWS, part.shape[1])
        _prefetch(residual, start + ROWS, len(layers[-1][1]))
        _prefetch(out, start + ROWS, LANES * layers[-1][2][0, 1])
        if epsilon:
            _inverse_deviations(inputs[0], start, epsilon, scales)
        if len(layers) > 1:
            _multiply(inputs, start, layers[0], scales, 0.0, none, flat, np.int64(0))
            _multiply((hidden,), np.int64(0), layers[-1], ones, -np.inf, residual, out, start)
        else:
            _multiply(inputs, start, layers[0], scales, -np.inf, residual, out, start)
