"""Breadth-first search from every node, cut off after a number of hops.

What makes it fast: a node is marked with the root that last reached it, so nothing is wiped between roots.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit


@njit(cache=True, nogil=True)
def search(
    links: tuple[np.ndarray, np.ndarray],
    hops: int,
    most: int,
    starts: np.ndarray,
    members: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """List the windows of a range of roots, nearest first, at `members[starts[root] :]`.

    With empty `members` it only puts each size at `starts[root + 1]`, and gives up past `most` in all.
    """
    columns, rows = links
    marks = np.full(len(rows) - 1, -1, np.int32)
    queue = np.empty(len(rows) - 1, np.int32)
    total = 0
    for root in range(start, stop):
        marks[root] = root
        queue[0] = root
        done = 0
        seen = 1
        for _ in range(hops):
            ring = queue[done:seen]
            if not len(ring):
                break
            done = seen
            for node in ring:
                for other in columns[rows[node] : rows[node + 1]]:
                    if marks[other] != root:
                        marks[other] = root
                        queue[seen] = other
                        seen += 1
        if len(members):
            for slot in range(seen):
                members[starts[root] + slot] = queue[slot]
        else:
            starts[root + 1] = seen
            total += seen
            if total > most:
                return
