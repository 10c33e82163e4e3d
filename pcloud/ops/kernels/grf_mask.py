"""The product of two sparse estimates of Phi: its pattern, its values for an f, and their gradient.

A query meets a key wherever their walkers visited the same hub. `links` says where: the starts and hubs
of the queries' entries, then the starts and visitors of the keys' hubs. A row is summed in a dense array
that is wiped as it is read, so nothing is sorted, and nothing is stored per meeting.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit

Arrays = tuple[np.ndarray, ...]
ONE = np.uint32(1)


@njit(cache=True, nogil=True)
def transpose(starts: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> Arrays:
    """Compressed rows by column: each column's start, and each entry's name in `rows` and its old place."""
    ends = np.zeros(len(starts) + 1, np.uint32)
    for column in columns:
        ends[column + ONE + ONE] += 1
    for column in range(len(starts)):
        ends[column + 1] += ends[column]
    names, entries = np.empty(len(columns), np.uint32), np.empty(len(columns), np.uint32)
    for node in range(len(rows)):
        name = rows[node]
        for entry in range(starts[node], starts[node + 1]):
            place = ends[columns[entry] + ONE]
            ends[columns[entry] + ONE] = place + ONE
            names[place] = name
            entries[place] = entry
    return ends[:-1], names, entries


@njit(cache=True, nogil=True)
def pattern(links: Arrays, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of rows `first:last` of the product, and their columns."""
    starts, hubs, hub_starts, visitors = links
    count = len(starts) - 1
    room = np.int64(1)
    for node in range(first, last):
        meetings = np.int64(0)
        for entry in range(starts[node], starts[node + 1]):
            meetings += np.int64(hub_starts[hubs[entry] + ONE] - hub_starts[hubs[entry]])
        room += min(meetings, np.int64(count))
    lengths = np.empty(last - first, np.uint32)
    columns = np.empty(room, np.uint32)
    seen_by = np.full(count, -1, np.int32)
    used = np.uint64(0)
    for node in range(first, last):
        before = used
        for entry in range(starts[node], starts[node + 1]):
            for visit in range(hub_starts[hubs[entry]], hub_starts[hubs[entry] + ONE]):
                key = visitors[visit]
                columns[used] = key
                used += np.uint64(seen_by[key] != node)
                seen_by[key] = node
        lengths[node - first] = used - before
    return lengths, columns[:used]


@njit(cache=True, nogil=True)
def multiply(links: Arrays, pattern: Arrays, phi: Arrays, first: int, last: int, mask: np.ndarray) -> None:
    """Fill rows `first:last` of `mask`. `phi` is the queries' values by entry and the keys' by visitor."""
    starts, hubs, hub_starts, visitors = links
    row_starts, columns = pattern
    ours, theirs = phi
    dense = np.zeros(len(starts) - 1, mask.dtype)
    for node in range(first, last):
        for entry in range(starts[node], starts[node + 1]):
            own = ours[entry]
            visit = hub_starts[hubs[entry]]
            end = hub_starts[hubs[entry] + ONE]
            while visit < end:
                dense[visitors[visit]] += own * theirs[visit]
                visit += ONE
        for place in range(row_starts[node], row_starts[node + 1]):
            key = columns[place]
            mask[place] = dense[key]
            dense[key] = 0


@njit(cache=True, nogil=True)
def multiply_backward(
    links: Arrays,
    pattern: Arrays,
    phi: Arrays,
    first: int,
    last: int,
    by_mask: np.ndarray,
    by_ours: np.ndarray,
) -> np.ndarray:
    """Fill the gradient of the queries' values in rows `first:last`. Returns their part of the keys'."""
    starts, hubs, hub_starts, visitors = links
    row_starts, columns = pattern
    ours, theirs = phi
    dense = np.empty(len(starts) - 1, ours.dtype)
    by_theirs = np.zeros_like(theirs)
    for node in range(first, last):
        for place in range(row_starts[node], row_starts[node + 1]):
            dense[columns[place]] = by_mask[place]
        for entry in range(starts[node], starts[node + 1]):
            own = ours[entry]
            visit = hub_starts[hubs[entry]]
            end = hub_starts[hubs[entry] + ONE]
            summed = ours.dtype.type(0)
            while visit < end:
                pull = dense[visitors[visit]]
                summed += pull * theirs[visit]
                by_theirs[visit] += pull * own
                visit += ONE
            by_ours[entry] = summed
    return by_theirs


@njit(cache=True, nogil=True)
def weigh(loads: np.ndarray, count: int, f: np.ndarray) -> np.ndarray:
    """`f @ loads[:, :count]`: the entries of Phi."""
    values = np.zeros(count, f.dtype)
    for step in range(len(loads)):
        factor = f[step]
        for entry in range(count):
            values[entry] += factor * loads[step, entry]
    return values


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def weigh_backward(loads: np.ndarray, by_values: np.ndarray) -> np.ndarray:
    """The gradient of `f` in `weigh`, summed in float64."""
    by_f = np.empty(len(loads), by_values.dtype)
    for step in range(len(loads)):
        summed = 0.0
        for entry in range(len(by_values)):
            summed += by_values[entry] * loads[step, entry]
        by_f[step] = summed
    return by_f
