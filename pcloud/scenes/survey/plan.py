"""Cut a survey into tiles, from the counts of its points in the cells of a grid that all its files share."""

from typing import NamedTuple

import numpy as np

MARGIN_CELLS = 4  # a cell is this part of a model's margin
FARTHEST_CELL = 2**30


class Box(NamedTuple):
    """The cells from `low` up to, but without, `high`. Both are (2,) integers."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, cells: np.ndarray) -> "Box":
        """The smallest that holds (N, 2) cells."""
        x, y = cells.T  # NumPy is several times faster on columns than along an axis of two
        return cls(np.array([x.min(), y.min()]), np.array([x.max(), y.max()]) + 1)

    def grown(self, cells: int) -> "Box":
        """With so many more cells on each side."""
        return Box(self.low - cells, self.high + cells)

    def holds(self, cells: np.ndarray) -> np.ndarray:
        """(N,) for (N, 2) cells."""
        x, y = cells.T
        return (self.low[0] <= x) & (x < self.high[0]) & (self.low[1] <= y) & (y < self.high[1])


class Tile(NamedTuple):
    """One call of the model."""

    core: Box  # what it answers for. The cores share out the whole plane, empty cells too
    context: Box  # the core's occupied cells with their margin
    points: int  # in the context


def cells_of(coordinates: np.ndarray, size: float) -> np.ndarray:
    """The cell of each x or y."""
    return np.floor(coordinates / size).clip(-FARTHEST_CELL, FARTHEST_CELL).astype(np.int64)


def cell_ids(cells: np.ndarray) -> np.ndarray:
    """A rising number for each different one of (N, 2) cells."""
    ids = np.sort(cells[:, 0] * 4 * FARTHEST_CELL + cells[:, 1])
    return ids[np.diff(ids, prepend=ids[:1] - 1) > 0]


def plan_tiles(cells: np.ndarray, counts: np.ndarray, most: int) -> list[Tile]:
    """Halve a survey until each tile has at most `most` points with its margin, or is a single cell.

    The margin narrows where a core is less than twice as wide, as in a very dense scan.

    Args:
        cells: (N, 2) occupied cells. Their order does not matter, and one may be listed more than once.
        counts: (N,) the points in each.
        most: the points that a tile may have.
    """
    tiles = []
    waiting = [(Box.around(cells).grown(FARTHEST_CELL), cells, counts)]
    while waiting:
        share, cells, counts = waiting.pop()
        inside = share.holds(cells)
        core = cells.compress(inside, axis=0)
        occupied = Box.around(core)
        width = (occupied.high - occupied.low).max()
        margin = int(np.clip(width // 2, 1, MARGIN_CELLS))
        context = occupied.grown(margin)
        near = context.holds(cells)
        points = int(counts[near].sum())
        if points <= most or width == 1:
            tiles.append(Tile(share, context, points))
            continue
        axis, cut = _cut(occupied, core, counts[inside])
        at_cut = np.arange(2) == axis
        lower = Box(share.low, np.where(at_cut, cut, share.high))
        upper = Box(np.where(at_cut, cut, share.low), share.high)
        cells = cells.compress(near, axis=0)
        counts = counts[near]
        waiting += [(upper, cells, counts), (lower, cells, counts)]
    return tiles


def _cut(box: Box, cells: np.ndarray, counts: np.ndarray) -> tuple[int, int]:
    """Across the longer side, with as many points on either side as leaves neither half thin."""
    axis = int(np.argmax(box.high - box.low))
    width = box.high[axis] - box.low[axis]
    step = 1 + width // 4096  # a stray point may make the box very wide
    before = np.cumsum(np.bincount((cells[:, axis] - box.low[axis]) // step, counts))
    even = (np.argmin(abs(before - before[-1] / 2)) + 1) * step
    least = max(1, width // 4)
    return axis, int(box.low[axis] + np.clip(even, least, width - least))
