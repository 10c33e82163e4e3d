"""Values that were sampled at one set of times, at another."""

from collections.abc import Sequence

import numpy as np

LONGEST_GAP = 0.5  # seconds without a sample, over which a changing value is still interpolated


def interpolate(stamps: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, C) of (S, C) values at rising stamps. NaN in a long gap, and outside the stamps.

    A value that is the same on both sides of a gap holds in it, and one that never changes holds always.
    """
    if (values == values[0]).all():
        return np.tile(values[0], (len(times), 1))
    after = np.searchsorted(stamps, times).clip(1, len(stamps) - 1)
    gaps = stamps[after] - stamps[after - 1]
    shares = (times - stamps[after - 1]) / gaps
    changes = values[after] - values[after - 1]
    bridged = (gaps <= LONGEST_GAP) | ~changes.any(1) | np.isclose(shares, shares.round(), rtol=0, atol=1e-6)
    known = bridged & (abs(shares - 0.5) <= 0.5 + 1e-6)
    return np.where(known[:, None], values[after - 1] + shares[:, None] * changes, np.nan)


def in_order(samples: Sequence[tuple[float, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """The rising (S,) stamps and (S, C) values of rows that begin with their stamp. A repeat is dropped."""
    table = np.array(samples)
    stamps, rows = np.unique(table[:, 0], return_index=True)
    return stamps, table[rows, 1:]


def nearest(stamps: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T,) the rows of the stamps, in any order, that are nearest to the times."""
    order = np.argsort(stamps, kind="stable")
    return order[np.searchsorted((stamps[order][1:] + stamps[order][:-1]) / 2, times)]
