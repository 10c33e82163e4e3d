"""Order rows so that each run of a fixed length holds rows that are alike, as the leaves of a k-d tree do.

What makes it fast: a small sample chooses the column to split, and only ids move.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.kdtree import _partition

SAMPLE = 32


@njit(cache=True, nogil=True)
def halve(rows: np.ndarray, ids: np.ndarray, run: int) -> None:
    """Reorder `ids`: runs `first` to `last` split at `(first + last) // 2`, by their most varied column.

    Among equal rows the lower ids come first.
    """
    column = np.empty(len(ids), rows.dtype)
    sums, squares = np.empty(rows.shape[1], rows.dtype), np.empty(rows.shape[1], rows.dtype)
    pending = [(0, -(-len(ids) // run))]
    while pending:
        first, last = pending.pop()
        if last - first < 2:
            continue
        low = first * run
        high = min(last * run, len(ids))
        middle = (first + last) // 2
        sums[:] = 0
        squares[:] = 0
        sample = range(low, high, max(1, (high - low) // SAMPLE))
        for at in sample:
            for channel in range(rows.shape[1]):
                gap = rows[np.uint32(ids[at]), channel] - rows[np.uint32(ids[low]), channel]
                sums[channel] += gap
                squares[channel] += gap * gap
        axis = 0
        widest = 0.0
        for channel in range(rows.shape[1]):
            variation = squares[channel] - sums[channel] ** 2 / len(sample)
            if variation > widest:
                axis = channel
                widest = variation
        for at in range(low, high):
            column[at] = rows[np.uint32(ids[at]), axis]
        _partition(column, ids, low, high, middle * run)
        pending.append((first, middle))
        pending.append((middle, last))
