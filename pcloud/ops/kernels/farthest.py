"""Farthest-point sampling.

What makes it fast: non-negative floats order like their bit patterns, and LLVM vectorises a maximum
over integers where it will not over floats.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit


@njit(cache=True, nogil=True)
def sample(points: np.ndarray, priority: np.ndarray, tie: float, out: np.ndarray) -> None:
    """Fill `out` with picks from (N, 3) points, starting over if there are too few."""
    count = len(points)
    x, y, z = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    nearest = np.full(count, np.inf)
    bits = nearest.view(np.int64)
    pick = int(np.argmax(priority))
    for done in range(len(out)):
        if done >= count:
            out[done] = out[done - count]
            continue
        out[done] = pick
        nearest[pick] = -1.0
        px, py, pz = x[pick], y[pick], z[pick]
        for i in range(count):
            dx, dy, dz = x[i] - px, y[i] - py, z[i] - pz
            nearest[i] = min(nearest[i], dx * dx + dy * dy + dz * dz)
        top = 0
        for i in range(count):
            top = max(top, bits[i])
        bar = np.int64(top).view(np.float64) * (1 - tie)
        tied = total = 0
        for i in range(count):
            tied += nearest[i] >= bar
            total += i if nearest[i] >= bar else 0
        pick = total
        if tied > 1:
            pick = -1
            for i in range(count):
                if nearest[i] >= bar and (pick < 0 or priority[i] > priority[pick]):
                    pick = i
