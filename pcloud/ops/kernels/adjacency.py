"""Sparse adjacency matrices in compressed rows, built and ordered in linear time without sorting."""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.rows import prefetch_row

# A large graph's nodes lie anywhere in memory, so they are asked for so many edges or nodes early.
EDGES_AHEAD = 24
NODES_AHEAD = 4


@njit(cache=True, nogil=True)
def symmetrise(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, columns and row starts of `max(w, w^T)`, without zeros or self-loops."""
    ends = np.zeros(count + 1, np.int64)
    for edge in range(len(sources)):
        ends[sources[edge] + 1] += 1
        ends[targets[edge] + 1] += 1
    for row in range(count):
        ends[row + 1] += ends[row]
    columns = np.empty(ends[count], np.int32)
    values = np.empty(ends[count])
    for edge in range(len(sources)):
        prefetch_row(ends, targets[min(edge + 2 * EDGES_AHEAD, len(targets) - 1)])
        soon = ends[targets[min(edge + EDGES_AHEAD, len(targets) - 1)]]
        prefetch_row(columns, soon)
        prefetch_row(values, soon)
        a, b = np.uint64(sources[edge]), np.uint64(targets[edge])
        for own, other in ((a, b), (b, a)):
            place = ends[own]
            columns[np.uint64(place)] = other
            values[np.uint64(place)] = weights[edge]
            ends[own] = place + 1

    # Merge the repeats of each row in place, through a dense row that is wiped as it is read.
    starts = np.zeros(count + 1, np.int32)
    largest = np.zeros(count)
    first = kept = 0
    last = np.uint64(len(columns) - 1)
    for row in range(count):
        for entry in range(np.uint64(first), np.uint64(ends[row])):
            prefetch_row(largest, columns[min(entry + np.uint64(2 * EDGES_AHEAD), last)])
            column = np.uint32(columns[entry])
            largest[column] = max(largest[column], values[entry])
        largest[row] = 0
        for entry in range(np.uint64(first), np.uint64(ends[row])):
            column = np.uint32(columns[entry])
            columns[np.uint64(kept)] = column
            values[np.uint64(kept)] = largest[column]
            kept += largest[column] > 0
            largest[column] = 0
        first = ends[row]
        starts[row + 1] = kept
    return values[:kept], columns[:kept], starts


@njit(cache=True, nogil=True)
def breadth_first(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Renumber the nodes that have edges, component by component, so that neighbours are close in memory.

    Returns the old number of each new node, the first node of each connected component, and the
    renumbered matrix.
    """
    count = len(starts) - 1
    order, pieces = np.empty(count, np.int64), np.empty(count, np.int64)
    renamed = np.full(count, -1, np.int32)
    new_values = np.empty_like(values)
    new_columns = np.empty_like(columns)
    new_starts = np.zeros(count + 1, np.int32)
    seen = done = piece = kept = 0
    for root in range(count):
        if renamed[root] >= 0 or starts[root] == starts[root + 1]:
            continue
        pieces[piece] = seen
        order[seen] = root
        renamed[root] = seen
        piece += 1
        seen += 1
        while done < seen:
            prefetch_row(starts, order[min(done + 4 * NODES_AHEAD, seen - 1)])
            soon = starts[order[min(done + 2 * NODES_AHEAD, seen - 1)]]
            prefetch_row(columns, soon)
            prefetch_row(values, soon)
            prefetch_row(values, soon + 7)
            near = order[min(done + NODES_AHEAD, seen - 1)]
            for entry in range(starts[near], starts[near + 1]):
                prefetch_row(renamed, columns[entry])
            node = order[done]
            for entry in range(starts[node], starts[node + 1]):
                other = columns[entry]
                if renamed[other] < 0:
                    order[seen] = other
                    renamed[other] = seen
                    seen += 1
                new_values[kept] = values[entry]
                new_columns[kept] = renamed[other]
                kept += 1
            done += 1
            new_starts[done] = kept
    return order[:seen], pieces[:piece], (new_values, new_columns, new_starts[: seen + 1])
