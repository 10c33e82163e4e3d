"""The keys with the largest inner products, for sixteen queries at a time.

What makes it fast: each query has a lane. Four keys are scored in registers and dismissed with one
comparison, and a key that is good enough enters all sixteen sorted lists without a branch.
"""

import numpy as np
from numba import njit

from pcloud.ops.kernels.lanes import LANES, load, store
from pcloud.ops.kernels.ranking import any_beats, any_reaches, filled, larger, multiply_add, swap_where_beaten

NOBODY = 2**31 - 1


@njit(cache=True, nogil=True, inline="always")
def _offer(best: np.ndarray, best_ids: np.ndarray, scores: np.ndarray, index: int) -> None:
    entry, last = (scores, filled(best_ids, index)), len(best) - 1
    if any_beats(entry[0], entry[1], load(best, last), load(best_ids, last)):
        carried = entry
        for place in range(len(best)):
            held, carried = swap_where_beaten(entry, carried, (load(best, place), load(best_ids, place)))
            store(best, place, held[0])
            store(best_ids, place, held[1])


@njit(cache=True, nogil=True)
def search(
    queries: np.ndarray, keys: np.ndarray, ids: np.ndarray, out_ids: np.ndarray, out: np.ndarray
) -> None:
    """Fill each query's row of the outputs with the best of `keys[ids]`, and then with -1."""
    width, wanted = keys.shape[1], min(out.shape[1], len(ids))
    block = np.zeros((width, LANES), keys.dtype)
    best, best_ids = np.empty((wanted, LANES), keys.dtype), np.empty((wanted, LANES), np.int32)
    for start in range(0, len(queries), LANES):
        count = min(LANES, len(queries) - start)
        for lane in range(count):
            for channel in range(width):
                block[channel, lane] = queries[start + lane, channel]
        best[:], best_ids[:] = -np.inf, NOBODY
        for at in range(0, len(ids), 4):
            i, j = np.uint32(ids[at]), np.uint32(ids[min(at + 1, len(ids) - 1)])
            k, m = np.uint32(ids[min(at + 2, len(ids) - 1)]), np.uint32(ids[min(at + 3, len(ids) - 1)])
            a = b = c = d = filled(block, 0)
            for channel in range(width):
                row = load(block, channel)
                a, b = multiply_add(keys[i, channel], row, a), multiply_add(keys[j, channel], row, b)
                c, d = multiply_add(keys[k, channel], row, c), multiply_add(keys[m, channel], row, d)
            if any_reaches(larger(larger(a, b), larger(c, d)), load(best, wanted - 1)):
                four = (a, b, c, d)
                for step in range(min(4, len(ids) - at)):
                    _offer(best, best_ids, four[step], ids[at + step])
        for lane in range(count):
            for place in range(out.shape[1]):
                if place >= wanted:
                    out_ids[start + lane, place], out[start + lane, place] = -1, -np.inf
                elif best_ids[place, lane] == NOBODY:
                    out_ids[start + lane, place], out[start + lane, place] = ids[place], np.nan
                else:
                    out_ids[start + lane, place], out[start + lane, place] = (
                        best_ids[place, lane],
                        best[place, lane],
                    )
