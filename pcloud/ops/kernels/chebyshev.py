"""Polynomials of a sparse matrix `diag(diagonal) - values`, applied to sixteen vectors at once.

What makes it fast: the sixteen entries of a node fill one cache line and one vector register, so an
edge costs one load and one multiply-add.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.lanes import add, load, scale, store


@njit(cache=True, nogil=True)
def step(
    diagonal: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    block: np.ndarray,
    out: np.ndarray,
    gain: float,
    shift: float,
    keep: float,
) -> None:
    """`out = gain * (L - shift) @ block + keep * out`, for (N, 16) arrays."""
    one = np.uint64(1)
    for row in range(len(block)):
        # Two sums, because each multiply-add must wait for the one before it in its own sum.
        even = scale(shift - diagonal[row], load(block, row))
        odd = scale(0.0, even)
        entry = np.uint64(starts[row])
        end = np.uint64(starts[row + 1])
        while entry + one < end:
            even = add(even, scale(values[entry], load(block, columns[entry])))
            odd = add(odd, scale(values[entry + one], load(block, columns[entry + one])))
            entry += one + one
        if entry < end:
            even = add(even, scale(values[entry], load(block, columns[entry])))
        store(out, row, add(scale(-gain, add(even, odd)), scale(keep, load(out, row))))


@njit(cache=True, nogil=True)
def damp(
    diagonal: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    block: np.ndarray,
    spare: np.ndarray,
    low: float,
    high: float,
    degree: int,
) -> np.ndarray:
    """Apply the Chebyshev polynomial that stays within 1 on [low, high] and grows fast below it.

    `spare` must be finite. Both arrays are overwritten, and one of them is returned.
    """
    centre, half = (high + low) / 2, (high - low) / 2
    for done in range(degree):
        gain, keep = (2 / half, -1.0) if done else (1 / half, 0.0)
        step(diagonal, values, columns, starts, block, spare, gain, centre, keep)
        block, spare = spare, block
    return block
