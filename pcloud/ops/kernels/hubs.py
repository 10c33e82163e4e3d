"""Linear attention through the nodes that very many walkers visit, without an entry for each pair of them.

What makes it fast: a hub sums its keys' outer products with their values once, and each query reads that sum.

`Visitors` are the start of each hub's list, the visitors' rows in the flattened batch, and their values in
Phi. Features are (B, H, N, width).
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit

Visitors = tuple[np.ndarray, np.ndarray, np.ndarray]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def mix(
    readers: Visitors, writers: Visitors, inputs: tuple[np.ndarray, ...], head: int, out: np.ndarray
) -> np.ndarray:
    """Add `sum_j phi_ih phi_jh (q_i . k_j) v_j` over all hubs h to one head's row i of `out`.

    `inputs` are q, k, v and a probe. Returns the gradient of `probe . out` for the readers' values.
    """
    q, k, v, probe = inputs
    summed = np.empty((k.shape[3], v.shape[3]))  # in float64, for a hundred thousand terms
    read = np.empty(v.shape[3])
    by_values = np.empty_like(readers[2])
    for hub in range(len(readers[0]) - 1):
        summed[:] = 0
        for visit in range(writers[0][hub], writers[0][hub + 1]):
            item, row = divmod(writers[1][visit], q.shape[2])
            value = v[item, head, row]
            for feature in range(len(summed)):
                weight = writers[2][visit] * k[item, head, row, feature]
                for channel in range(len(read)):
                    summed[feature, channel] += weight * value[channel]
        for visit in range(readers[0][hub], readers[0][hub + 1]):
            item, row = divmod(readers[1][visit], q.shape[2])
            read[:] = 0
            for feature in range(len(summed)):
                weight = q[item, head, row, feature]
                for channel in range(len(read)):
                    read[channel] += weight * summed[feature, channel]
            pull = 0.0
            for channel in range(len(read)):
                out[item, head, row, channel] += readers[2][visit] * read[channel]
                pull += probe[item, head, row, channel] * read[channel]
            by_values[visit] = pull
    return by_values
