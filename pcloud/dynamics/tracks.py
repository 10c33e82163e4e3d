"""Fill the gaps that a tracker leaves, from the particles around them."""

import numpy as np
from scipy.spatial import KDTree

from pcloud.errors import InputError

WITNESSES = 6  # neighbours whose motion a lost particle takes


def checked_visible(visible: np.ndarray, frames: int, count: int) -> np.ndarray:
    """(frames, count) booleans, from those or from (count,)."""
    if visible.shape not in ((count,), (frames, count)) or not np.isin(visible, (0, 1)).all():
        raise InputError(
            f"visible must be true or false for each particle, ({count},) or ({frames}, {count}), not "
            f"{visible.shape} of {visible.dtype}"
        )
    return np.broadcast_to(visible.astype(bool), (frames, count))


def fill_gaps(history: np.ndarray, visible: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(H, N, D) places in which a particle that is seen in some frames moves with its neighbours in the rest.

    Neighbours are of the same one of (N,) `groups`. A particle without any stands still.
    """
    filled = np.where(visible[..., None], history, np.nan)
    numbers = np.arange(len(history))
    for frame in numbers:
        lost = ~visible[frame]
        for seen in sorted(numbers, key=lambda other: abs(other - frame))[1:]:
            rows = lost & visible[seen]
            lost = lost & ~rows
            both = visible[frame] & visible[seen]
            found, known = history[seen, rows], history[seen, both]
            nearest = witnesses(known, groups[both], found, groups[rows])
            steps = np.concatenate([history[frame, both] - known, np.zeros((1, history.shape[2]))])
            filled[frame, rows] = found + steps[nearest].mean(1)
    return filled


def witnesses(known: np.ndarray, theirs: np.ndarray, places: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """(n, WITNESSES) the nearest of the known places in each place's group, or -1 if that has none."""
    found = np.full((len(places), WITNESSES), -1)
    for group in np.intersect1d(ours, theirs):
        rows = np.flatnonzero(theirs == group)
        ranks = np.arange(WITNESSES) % len(rows) + 1
        found[ours == group] = rows[KDTree(known[rows]).query(places[ours == group], ranks)[1]]
    return found
