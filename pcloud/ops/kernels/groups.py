"""Maxima over groups of any size, in one vectorised pass over the rows."""

import numpy as np

from pcloud.ops.kernels.compiling import njit


@njit(cache=True, nogil=True)
def maximum(rows: np.ndarray, groups: np.ndarray, out: np.ndarray, winners: np.ndarray) -> None:
    """Raise `out`, which starts at -inf, to each group's maximum, and note the row that gave it."""
    for row in range(len(rows)):
        values = rows[row]
        best = out[groups[row]]
        winner = winners[groups[row]]
        for channel in range(len(values)):
            value, old = values[channel], best[channel]
            wins = (value > old) | (value != value)
            best[channel] = value if wins else old
            winner[channel] = np.int32(row) if wins else winner[channel]


@njit(cache=True, nogil=True)
def to_winners(gradient: np.ndarray, groups: np.ndarray, winners: np.ndarray, out: np.ndarray) -> None:
    """Hand each group's gradient to the rows that gave its maxima, and zero to the rest."""
    for row in range(len(out)):
        values = gradient[groups[row]]
        winner = winners[groups[row]]
        own = out[row]
        for channel in range(len(values)):
            own[channel] = values[channel] if winner[channel] == row else 0
