"""Blocks of sixteen queries that point the same way, and the cone around each block.

What makes it fast: a key can only win in a block if it reaches far enough along the cone's axis, and
to know that takes one inner product instead of sixteen. Lengths are measured from the mean key, so
a common offset costs nothing. NaN stands for "no bound is known", and dismisses no key.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.halving import halve
from pcloud.ops.kernels.lanes import LANES, Lanes, choose, load, store
from pcloud.ops.kernels.ranking import dot, filled, larger, multiply_add, root

TAME = 1e12  # between this and its inverse, products of lengths neither overflow nor underflow

# A cone's rows, for each query: 1 / its length, its score with the mean key, and its angle to the axis.
INVERSE, OFFSET, COSINE, SINE = range(4)


@njit(cache=True, nogil=True, error_model="numpy")
def group(queries: np.ndarray, order: np.ndarray, start: int, stop: int) -> None:
    """Order the queries of a range of heads by direction."""
    rows, width = queries.shape[1:]
    directions = np.empty((rows, width), queries.dtype)
    for head in range(start, stop):
        for row in range(rows):
            square = queries.dtype.type(0)
            for channel in range(width):
                square += queries[head, row, channel] ** 2
            order[head, row] = row
            inverse = queries.dtype.type(1) / np.sqrt(square)
            for channel in range(width):
                # Queries without a direction lie apart, since one of them blunts a whole block's cone.
                directions[row, channel] = (
                    queries[head, row, channel] * inverse if 0 < inverse < np.inf else 9
                )
        halve(directions, order[head], np.int64(LANES))


@njit(cache=True, nogil=True, error_model="numpy")
def enclose(block: np.ndarray, centre: np.ndarray, axis: np.ndarray, cone: np.ndarray) -> tuple[float, float]:
    """Fill `axis` and `cone` for a (width, 16) block. Return the mean key's axial height and norm."""
    squares = offsets = cosines = sines = zero = filled(block, 0)
    for channel in range(len(block)):
        row = load(block, channel)
        squares = squares + row * row
        offsets = multiply_add(centre[channel], row, offsets)
    lengths = root(squares)
    inverses = choose(lengths, filled(block, TAME), zero, filled(block, 1) / lengths)
    inverses = choose(lengths, filled(block, 1 / TAME), inverses, zero)
    square = height = centre_square = 0.0
    for channel in range(len(block)):
        axis[channel] = dot(load(block, channel), inverses)
        square += np.float64(axis[channel]) ** 2
    for channel in range(len(block)):
        axis[channel] = axis[channel] / np.sqrt(square) if square > 1 / TAME else channel == 0
        height += np.float64(axis[channel]) * centre[channel]
        centre_square += np.float64(centre[channel]) ** 2
        cosines = multiply_add(axis[channel], load(block, channel) * inverses, cosines)
    for channel in range(len(block)):  # from the cosine, a small sine would lose half its digits
        across = multiply_add(-axis[channel], cosines, load(block, channel) * inverses)
        sines = sines + across * across
    store(cone, INVERSE, choose(inverses, zero, inverses, filled(block, np.nan)))
    store(cone, OFFSET, offsets)
    store(cone, COSINE, cosines)
    store(cone, SINE, root(sines))
    return height, np.sqrt(centre_square)


@njit(cache=True, nogil=True, inline="always")
def needed_reach(cone: np.ndarray, scores: Lanes) -> Lanes:
    """How far along each query a key must lie, from the mean key, to get these scores."""
    return (scores - load(cone, OFFSET)) * load(cone, INVERSE)


@njit(cache=True, nogil=True, inline="always")
def needed_height(cone: np.ndarray, reach: Lanes, radius: Lanes) -> Lanes:
    """How far along the axis a key must then lie, if it is within `radius` of the mean key.

    The keys with that reach form a cap of the ball, and the cap's lowest point is on its rim, unless
    it is so wide as to hold the lowest point of the ball.
    """
    cosines = load(cone, COSINE)
    zero = filled(cone, 0)
    rim = cosines * reach - load(cone, SINE) * root(larger((radius - reach) * (radius + reach), zero))
    return choose(zero - radius * cosines - reach, zero, filled(cone, -np.inf), rim)
