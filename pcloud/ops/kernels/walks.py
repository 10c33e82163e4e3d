"""Random walks that halt, and the loads that they leave on the nodes they visit.

What makes it fast: a node's walkers move in step. They are interchangeable, so a step first counts
how many go on and then moves that many, and no walker has a branch of its own to mispredict.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@njit(cache=True, nogil=True, forceinline=True)
def _scramble(state: np.uint64) -> np.uint64:
    """SplitMix64's output function: a counter goes in, and 64 random bits come out."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@njit(cache=True, nogil=True)
def gains(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, p_halt: float) -> np.ndarray:
    """What each edge multiplies a load by: its entry in `D^-1/2 A D^-1/2` over the chance of taking it."""
    roots = np.empty(len(starts) - 1)
    out = np.empty(len(values), np.float32)
    for node in range(len(roots)):
        degree = 0.0
        for edge in range(starts[node], starts[node + 1]):
            degree += values[edge]
        roots[node] = 1 / np.sqrt(degree)
    for node in range(len(roots)):
        own = roots[node] * (starts[node + 1] - starts[node]) / (1 - p_halt)
        for edge in range(starts[node], starts[node + 1]):
            out[edge] = values[edge] * own * roots[columns[edge]]
    return out


@njit(cache=True, nogil=True)
def walk(
    graph: tuple[np.ndarray, np.ndarray, np.ndarray],
    streams: np.ndarray,
    seed: np.uint64,
    side: int,
    walkers: int,
    p_halt: float,
    first: int,
    starts: np.ndarray,
    hubs: np.ndarray,
    loads: np.ndarray,
) -> int:
    """Fill compressed rows from `first` on, and return the first that `hubs` may have no room for.

    `graph` has the gains, columns and row starts of the leading nodes; the rest have no edges. A node's
    random numbers depend on `seed`, `side` and its stream alone. A negative stream marks padding.
    `loads` is (steps + 1, entries), and zero where it has not been filled.
    """
    factors, columns, edges = graph
    most = min(len(streams), 1 + walkers * (len(loads) - 1))
    places, carried = np.empty(walkers, np.uint32), np.empty(walkers, np.float32)
    entry_of = np.full(len(streams), -1, np.int32)
    key = _scramble(_scramble(seed) + np.uint64(side + 1) * GOLDEN)
    halting = np.uint64(p_halt * 2.0**64)
    used = np.int64(starts[first])
    for node in range(first, len(streams)):
        if used + most >= len(hubs):
            return node
        own = used
        if streams[node] >= 0:
            hubs[used] = node
            loads[0, used] = 1
            entry_of[node] = used
            used += 1
        if node < len(edges) - 1:
            state = _scramble(key + np.uint64(streams[node]) * GOLDEN)
            alive = walkers
            for walker in range(walkers):
                places[walker] = node
                carried[walker] = 1 / walkers
            for step in range(1, len(loads)):
                going = 0
                for _ in range(alive):
                    state += GOLDEN
                    going += _scramble(state) >= halting
                alive = going
                for walker in range(alive):
                    state += GOLDEN
                    here = places[walker]
                    choices = np.uint64(edges[here + np.uint32(1)] - edges[here])
                    edge = edges[here] + ((_scramble(state) >> np.uint64(32)) * choices >> np.uint64(32))
                    there = columns[edge]
                    load = carried[walker] * factors[edge]
                    places[walker] = there
                    carried[walker] = load
                    fresh = entry_of[there] < own
                    entry = max(entry_of[there], used * fresh)
                    hubs[used] = there
                    entry_of[there] = entry
                    used += fresh
                    loads[np.uint64(step), np.uint64(entry)] += load
        starts[node + 1] = used
    return len(streams)
