"""Cut a scene that is too large for memory into tiles that overlap."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

SMALLEST = 4096  # a tile of this many points is never cut again, whatever the budget


class Tile(NamedTuple):
    """Rows of a scene: those that the tile answers for, and those around them, for context."""

    core: np.ndarray
    rim: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """Both, the core first."""
        return np.concatenate([self.core, self.rim])


def tiles(points: np.ndarray, margin: float, fits: Callable[[np.ndarray], bool]) -> Iterator[Tile]:
    """Halve the scene until `fits` accepts each tile's rows. Every row is in exactly one core.

    A rim reaches `margin` beyond its core, or less far where it would hold more points than the core.
    """
    waiting = [Tile(np.arange(len(points)), np.arange(0))]
    while waiting:
        tile = waiting.pop()
        if len(tile.core) <= SMALLEST or fits(tile.rows):
            yield tile
            continue
        lower = _lower_half(points, tile.core)
        for side in (lower, ~lower):
            core = tile.core[side]
            others = np.concatenate([tile.core[~side], tile.rim])
            waiting.append(Tile(core, _rim(points, core, others, margin)))


def _lower_half(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Cut across x or y, whichever is wider, so that what stands on the ground keeps its ground."""
    along = max((points[rows, axis] for axis in (0, 1)), key=np.std)
    lower = along < np.median(along)
    if lower.sum() < len(rows) // 4:  # most points lie at the cut itself
        lower[np.argsort(along, kind="stable")[: len(rows) // 2]] = True
    return lower


def _rim(points: np.ndarray, core: np.ndarray, others: np.ndarray, margin: float) -> np.ndarray:
    gaps = np.zeros(len(others))
    for axis in (0, 1):
        inside, outside = points[core, axis], points[others, axis]
        gaps = np.maximum(gaps, np.maximum(inside.min() - outside, outside - inside.max()))
    near = np.flatnonzero(gaps <= margin)
    if len(near) > len(core):
        near = np.sort(near[np.argpartition(gaps[near], len(core))[: len(core)]])
    return others[near]
