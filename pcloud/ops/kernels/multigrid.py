"""The loops of algebraic multigrid, for matrices `diag(diagonal) - values` in compressed rows."""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.lanes import add, load, scale, store

STRONG = 0.25  # a link this share of its row's strongest may hold an aggregate together


@njit(cache=True, nogil=True)
def aggregate(values: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each node's aggregate, or -1 if it has no link.

    A node whose strong neighbours are all free founds one with them. The others join their strongest.
    """
    count = len(starts) - 1
    founded = np.full(count, -1, np.int32)
    made = 0
    for row in range(count):
        least = 0.0
        for entry in range(starts[row], starts[row + 1]):
            least = max(least, STRONG * values[entry])
        free = least > 0 and founded[row] < 0
        for entry in range(starts[row], starts[row + 1]):
            free = free and (values[entry] < least or founded[columns[entry]] < 0)
        if free:
            founded[row] = made
            for entry in range(starts[row], starts[row + 1]):
                if values[entry] >= least:
                    founded[columns[entry]] = made
            made += 1
    joined = founded.copy()
    for row in range(count):
        strongest = 0.0
        for entry in range(starts[row], starts[row + 1]):
            if founded[row] < 0 and founded[columns[entry]] >= 0 and values[entry] > strongest:
                strongest = values[entry]
                joined[row] = founded[columns[entry]]
    return joined


@njit(cache=True, nogil=True)
def sweep(
    diagonal: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    target: np.ndarray,
    block: np.ndarray,
    backward: bool,
) -> None:
    """One Gauss-Seidel pass, in place, towards `matrix @ block = target`, for (N, 16) arrays."""
    for done in range(len(block)):
        row = len(block) - 1 - done if backward else done
        total = load(target, row)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total = add(total, scale(values[entry], load(block, columns[entry])))
        store(block, row, scale(1 / diagonal[row], total))
