"""A k-d tree over each head's keys, with what is needed to bound the scores of a whole node.

What makes it fast: the distance from the mean key is one more column to split by, so that the many
keys too near the mean to win anything gather in a few large nodes.
"""

from typing import NamedTuple

import numpy as np
import torch

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.halving import halve

LEAF = 256  # large, because a cone dismisses a key for much less than it costs to bound a node
SAMPLE = 128


class Trees(NamedTuple):
    """Node `node_of(first, last)` covers those leaves; its children meet at `(first + last) // 2`."""

    keys: np.ndarray  # (heads, leaves, width, LEAF)
    ids: np.ndarray  # (heads, leaves * LEAF) each one's row
    counts: np.ndarray  # (heads,) how many keys are real
    finite: np.ndarray  # (heads,) whether all of those are finite; if not, there is no tree
    centres: np.ndarray  # (heads, width) the mean key
    boxes: np.ndarray  # (heads, nodes, width, 2) lower and upper corner
    radii: np.ndarray  # (heads, nodes) the largest distance from the mean key
    lowest: np.ndarray  # (heads, nodes) the lowest id


def empty_trees(keys: np.ndarray) -> Trees:
    """Room for the trees of (heads, N, width) keys."""
    heads, rows, width = keys.shape
    leaves = -(-rows // LEAF)
    return Trees(
        torch.from_numpy(keys).new_zeros(heads, leaves, width, LEAF).numpy(),  # aligned to cache lines
        np.empty((heads, leaves * LEAF), np.int32),
        np.empty(heads, np.int64),
        np.empty(heads, bool),
        np.empty((heads, width), keys.dtype),
        np.empty((heads, 2 * leaves, width, 2), keys.dtype),
        np.empty((heads, 2 * leaves)),
        np.empty((heads, 2 * leaves), np.int32),
    )


@njit(cache=True, nogil=True, inline="always")
def node_of(first: int, last: int) -> int:
    """The node that covers leaves `first` to `last`: leaves are even, and each parent lies between two."""
    return (first + last) // 2 * 2 - (last - first > 1)


@njit(cache=True, nogil=True, error_model="numpy")
def _dimension(keys: np.ndarray, ids: np.ndarray, centre: np.ndarray) -> float:
    """About how many directions the keys spread in: the participation ratio of a sample's covariance."""
    width = len(centre)
    covariance = np.zeros((width, width))
    trace = 0.0
    squares = 0.0
    for at in range(0, len(ids), max(16, len(ids) // SAMPLE)):
        for i in range(width):
            for j in range(width):
                covariance[i, j] += np.float64(keys[ids[at], i] - centre[i]) * (keys[ids[at], j] - centre[j])
    for i in range(width):
        trace += covariance[i, i]
        for j in range(width):
            squares += covariance[i, j] ** 2
    return trace**2 / squares if 0 < squares < np.inf else 1.0


@njit(cache=True, nogil=True)
def _bound_parents(boxes: np.ndarray, radii: np.ndarray, lowest: np.ndarray, leaves: int) -> None:
    nodes = [(0, leaves)]
    for first, last in nodes:
        if last - first > 1:
            nodes.append((first, (first + last) // 2))
            nodes.append(((first + last) // 2, last))
    while nodes:
        first, last = nodes.pop()
        if last - first > 1:
            middle = (first + last) // 2
            node, left, right = node_of(first, last), node_of(first, middle), node_of(middle, last)
            radii[node], lowest[node] = max(radii[left], radii[right]), min(lowest[left], lowest[right])
            for channel in range(boxes.shape[1]):
                boxes[node, channel, 0] = min(boxes[left, channel, 0], boxes[right, channel, 0])
                boxes[node, channel, 1] = max(boxes[left, channel, 1], boxes[right, channel, 1])


@njit(cache=True, nogil=True, error_model="numpy")
def build(keys: np.ndarray, real: np.ndarray, trees: Trees, start: int, stop: int) -> None:
    """Build the trees of a range of heads from those of their keys that (heads, N) `real` marks."""
    total, width = keys.shape[1:]
    rows = np.empty((total, width + 1), keys.dtype)
    radii = np.empty(total)
    sums = np.empty(width)
    for head in range(start, stop):
        ids, centre, boxes = trees.ids[head], trees.centres[head], trees.boxes[head]
        count = 0
        finite = True
        sums[:] = 0
        for row in range(total):
            if real[head, row]:
                ids[count] = row
                count += 1
                for channel in range(width):
                    sums[channel] += keys[head, row, channel] * (0.5 / total)  # so that it cannot overflow
        for channel in range(width):
            centre[channel] = sums[channel] * (2 * total / count)
            finite &= np.isfinite(sums[channel])
        trees.counts[head] = count
        trees.finite[head] = finite
        if not finite:
            continue

        # The more directions there are, the less a box says and the more the radius does.
        weight = _dimension(keys[head], ids[:count], centre) if count > LEAF else 1.0
        for row in ids[:count]:
            square = 0.0
            for channel in range(width):
                rows[row, channel] = keys[head, row, channel]
                square += (np.float64(keys[head, row, channel]) - centre[channel]) ** 2
            radii[row] = np.sqrt(square)
            rows[row, width] = weight * radii[row]
        halve(rows, ids[:count], np.int64(LEAF))

        leaves = -(-count // LEAF)
        for leaf in range(leaves):
            radius = 0.0
            lowest = total
            box = boxes[2 * leaf]
            box[:, 0] = np.inf
            box[:, 1] = -np.inf
            for slot, row in enumerate(ids[leaf * LEAF : min((leaf + 1) * LEAF, count)]):
                radius = max(radius, radii[row])
                lowest = min(lowest, row)
                for channel in range(width):
                    value = trees.keys[head, leaf, channel, slot] = rows[row, channel]
                    box[channel, 0] = min(box[channel, 0], value)
                    box[channel, 1] = max(box[channel, 1], value)
            trees.radii[head, 2 * leaf] = radius
            trees.lowest[head, 2 * leaf] = lowest
        _bound_parents(boxes, trees.radii[head], trees.lowest[head], leaves)
