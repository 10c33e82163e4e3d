"""Exact nearest neighbours in three dimensions with a k-d tree.

What makes it fast: there is no heap. A query guesses its radius from the query before it, collects
the points within that radius without branching, and ranks those few with vector comparisons.
Candidates are ordered by (distance, index), so the result is unique even on a lattice.
"""

from typing import NamedTuple

import numpy as np

from pcloud.ops.kernels.compiling import njit

LEAF = 24
RANK_BY_COUNTING = 160  # beyond this many candidates a sort beats the quadratic vector loop


class Tree(NamedTuple):
    """A complete binary tree: node n has the children 2n and 2n + 1, and node 1 is the root."""

    xyz: np.ndarray  # (3, N) in tree order
    ids: np.ndarray  # (N,) each one's row in the cloud
    boxes: np.ndarray  # (nodes, 6) lower and upper corner
    ranges: np.ndarray  # (nodes, 3) first position, end position, lowest id


@njit(cache=True, nogil=True)
def _partition(keys: np.ndarray, ids: np.ndarray, low: int, high: int, middle: int) -> None:
    """Quickselect `ids[low:high]` by (key, id), so that equal keys cannot make it quadratic."""
    state = np.uint64(high)
    while high - low > 1:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        chosen = low + np.int64(state >> np.uint64(33)) % (high - low)
        pivot, pivot_id = keys[chosen], ids[chosen]
        keys[chosen], ids[chosen] = keys[high - 1], ids[high - 1]
        split = np.uint64(low)
        for i in range(np.uint64(low), np.uint64(high - 1)):
            key, index = keys[i], ids[i]
            keys[i], ids[i] = keys[split], ids[split]
            keys[split] = key
            ids[split] = index
            split += np.uint64((key < pivot) | ((key == pivot) & (index < pivot_id)))
        place = int(np.int64(split))
        keys[high - 1], ids[high - 1] = keys[place], ids[place]
        keys[place] = pivot
        ids[place] = pivot_id
        if place == middle:
            return
        if place < middle:
            low = place + 1
        else:
            high = place


@njit(cache=True, nogil=True)
def build(points: np.ndarray) -> Tree:
    """Split (N, 3) float64 points at the median of the longest side until leaves are small."""
    count = len(points)
    leaves = 1
    while leaves * LEAF < count:
        leaves *= 2
    ids = np.arange(count)
    keys = np.empty(count)
    boxes = np.empty((2 * leaves, 6))
    ranges = np.empty((2 * leaves, 3), np.int64)
    ranges[1, 0] = 0
    ranges[1, 1] = count
    for node in range(1, 2 * leaves):
        low, high = ranges[node, 0], ranges[node, 1]
        x0 = y0 = z0 = np.inf
        x1 = y1 = z1 = -np.inf
        lowest = count
        for i in range(low, high):
            index = ids[i]
            x, y, z = points[index, 0], points[index, 1], points[index, 2]
            x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
            x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
            lowest = min(lowest, index)
        boxes[node, 0] = x0
        boxes[node, 1] = y0
        boxes[node, 2] = z0
        boxes[node, 3] = x1
        boxes[node, 4] = y1
        boxes[node, 5] = z1
        ranges[node, 2] = lowest
        if node < leaves:
            axis = 0 if x1 - x0 >= max(y1 - y0, z1 - z0) else 1 if y1 - y0 >= z1 - z0 else 2
            for i in range(low, high):
                keys[i] = points[ids[i], axis]
            middle = (low + high) // 2
            _partition(keys, ids, low, high, middle)
            ranges[2 * node, 0] = low
            ranges[2 * node, 1] = middle
            ranges[2 * node + 1, 0] = middle
            ranges[2 * node + 1, 1] = high
    xyz = np.empty((3, count))
    for i in range(count):
        for axis in range(3):
            xyz[axis, i] = points[ids[i], axis]
    return Tree(xyz, ids, boxes, ranges)


@njit(cache=True, nogil=True)
def _sift(squares: np.ndarray, ids: np.ndarray, node: int, count: int) -> None:
    square, index = squares[node], ids[node]
    while 2 * node + 1 < count:
        child = 2 * node + 1
        if child + 1 < count and (squares[child], ids[child]) < (squares[child + 1], ids[child + 1]):
            child += 1
        if (squares[child], ids[child]) < (square, index):
            break
        squares[node], ids[node] = squares[child], ids[child]
        node = child
    squares[node] = square
    ids[node] = index


@njit(cache=True, nogil=True)
def _rank(
    squares: np.ndarray, ids: np.ndarray, count: int, out_squares: np.ndarray, out_ids: np.ndarray
) -> None:
    """Write the first `count` candidates to the outputs in (distance, id) order."""
    if count > RANK_BY_COUNTING:
        for node in range(count // 2 - 1, -1, -1):
            _sift(squares, ids, node, count)
        for last in range(count - 1, -1, -1):
            out_squares[last] = squares[0]
            out_ids[last] = ids[0]
            squares[0], ids[0] = squares[last], ids[last]
            _sift(squares, ids, 0, last)
        return
    padded = (count + 15) // 16 * 16  # whole vectors, so that no scalar remainder loop runs
    for i in range(count, padded):
        squares[i] = np.inf
    for i in range(count):
        square = squares[i]
        index = ids[i]
        place = 0
        for j in range(padded):
            place += (squares[j] < square) | ((squares[j] == square) & (ids[j] < index))
        out_squares[place] = square
        out_ids[place] = index


@njit(cache=True, nogil=True, inline="always")
def _box_square(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    dx = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@njit(cache=True, nogil=True)
def search(
    tree: Tree,
    points: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    out_ids: np.ndarray,
    out_squares: np.ndarray,
) -> None:
    """Fill row `slots[i]` of the outputs with the points nearest to point `rows[i]`, but itself."""
    xyz, ids, boxes, ranges = tree
    wanted = out_ids.shape[1]
    leaves = len(boxes) // 2
    full = 3 * wanted
    squares, best_squares = np.empty(full + LEAF + 16), np.empty(full + LEAF + 16)
    found, best = np.zeros(full + LEAF + 16, np.int64), np.zeros(full + LEAF + 16, np.int64)
    stack = np.empty(64, np.int64)
    stack_squares = np.empty(64)
    guess = np.inf
    for query in range(len(rows)):
        row = rows[query]
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        for attempt in range(3):
            limit = guess if attempt == 0 else 2 * guess if attempt == 1 else np.inf
            limit_id = len(ids)
            count = 0
            depth = 1
            stack[0] = 1
            stack_squares[0] = 0.0
            while depth:
                depth -= 1
                node, gap = stack[depth], stack_squares[depth]
                if gap > limit or (gap == limit and ranges[node, 2] > limit_id):
                    continue
                while node < leaves:
                    left = _box_square(boxes, 2 * node, x, y, z)
                    right = _box_square(boxes, 2 * node + 1, x, y, z)
                    stack[depth] = 2 * node + (left <= right)
                    stack_squares[depth] = max(left, right)
                    depth += max(left, right) <= limit
                    node = 2 * node + (left > right)
                end = np.uint64(count)
                for i in range(np.uint64(ranges[node, 0]), np.uint64(ranges[node, 1])):
                    dx, dy, dz = xyz[0, i] - x, xyz[1, i] - y, xyz[2, i] - z
                    square = dx * dx + dy * dy + dz * dz
                    squares[end] = square
                    found[end] = ids[i]
                    end += np.uint64((square <= limit) & (ids[i] != row))
                count = int(np.int64(end))
                if count >= full:
                    _rank(squares, found, count, best_squares, best)
                    count = wanted
                    limit = best_squares[wanted - 1]
                    limit_id = best[wanted - 1]
                    for j in range(wanted):
                        squares[j], found[j] = best_squares[j], best[j]
            if count >= wanted:
                break
        _rank(squares, found, count, best_squares, best)
        for j in range(wanted):
            out_ids[slots[query], j], out_squares[slots[query], j] = best[j], best_squares[j]
        guess = 1.5 * best_squares[wanted - 1]


@njit(cache=True, nogil=True, error_model="numpy")
def fade(
    ids: np.ndarray,
    squares: np.ndarray,
    floor: float,
    indices: np.ndarray,
    distances: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Copy the first k neighbours out, weighted by the next one's distance if it was found."""
    k = min(indices.shape[1], ids.shape[1])
    for row in range(len(ids)):
        rim = squares[row, k] if ids.shape[1] > k else 0.0
        inverse = 1.0 / rim if rim > 0 else 0.0
        for j in range(k):
            weight = 1.0 - squares[row, j] * inverse
            indices[row, j] = ids[row, j]
            distances[row, j] = np.sqrt(squares[row, j])
            weights[row, j] = weight if weight >= floor else 0.0


@njit(cache=True, nogil=True)
def closest(tree: Tree, queries: np.ndarray, reach: float, out: np.ndarray) -> None:
    """Fill `out` with the point nearest to each query, where one is within reach. Ties go to the lower."""
    xyz, ids, boxes, ranges = tree
    leaves = len(boxes) // 2
    stack = np.empty(64, np.int64)
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        limit, best = reach * reach, -1
        stack[0], depth = 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            gap = _box_square(boxes, node, x, y, z)
            while node < leaves and gap <= limit:
                left = _box_square(boxes, 2 * node, x, y, z)
                right = _box_square(boxes, 2 * node + 1, x, y, z)
                stack[depth] = 2 * node + (left <= right)
                depth += max(left, right) <= limit
                node, gap = 2 * node + (left > right), min(left, right)
            if gap > limit:
                continue
            for i in range(np.uint64(ranges[node, 0]), np.uint64(ranges[node, 1])):
                dx, dy, dz = xyz[0, i] - x, xyz[1, i] - y, xyz[2, i] - z
                square = dx * dx + dy * dy + dz * dz
                if square < limit or (square == limit and ids[i] < best):
                    limit, best = square, ids[i]
        out[query] = best
