"""An approximate inverse of a Laplacian in linear time: one V-cycle of smoothed aggregation.

The method is that of Vaněk, Mandel and Brezina, Computing 56 (1996).
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from pcloud.ops.kernels import chebyshev
from pcloud.ops.kernels.multigrid import aggregate, sweep
from pcloud.ops.laplacian import join_panels, panels

SWEEPS = 3  # before each coarse correction, and after it
DAMPING = 2 / 3  # of the Jacobi step that smooths the interpolation
COARSEST = 200  # nodes, up to which a dense inverse is cheaper than another level
LIFT = 1e-6  # of the diagonal, added so that rounding to float32 cannot make the matrix indefinite


class Level(NamedTuple):
    """A matrix as the kernels take it, and what interpolates from the next coarser one."""

    matrix: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
    prolongation: scipy.sparse.csr_array


class Multigrid:
    """Call it with a block whose width is a multiple of 16.

    Args:
        matrix: symmetric and positive semi-definite, with eigenvalues up to about 1.
        smooth: a vector that the matrix nearly cancels.
        coarsen: without it, the cycle only sweeps. The coarse levels of an expander would be dense.
    """

    def __init__(self, matrix: scipy.sparse.csr_array, smooth: np.ndarray, coarsen: bool) -> None:
        self._levels: list[Level] = []
        matrix = matrix + scipy.sparse.diags_array(LIFT * (matrix.diagonal() + LIFT))
        smooth = smooth / np.abs(smooth).max()
        while (size := matrix.shape[0]) > COARSEST:
            diagonal = matrix.diagonal()
            links = (scipy.sparse.diags_array(diagonal) - matrix).tocsr()
            pattern = links.indices.astype(np.int32, copy=False), links.indptr.astype(np.int32, copy=False)
            groups = aggregate(links.data, *pattern) if coarsen else np.full(size, -1)
            (rows,) = np.nonzero(groups >= 0)
            stepped = scipy.sparse.csr_array((smooth[rows], (rows, groups[rows])), (size, groups.max() + 1))
            averaged = scipy.sparse.diags_array(DAMPING / diagonal) @ (links @ stepped)
            prolongation = ((1 - DAMPING) * stepped + averaged).tocsr()
            entries = diagonal.astype(np.float32), links.data.astype(np.float32)
            self._levels.append(Level((*entries, *pattern), prolongation.astype(np.float32)))
            matrix = prolongation.T.tocsr() @ (matrix @ prolongation)
            smooth = np.ones(matrix.shape[0])
        self._inverse = np.linalg.pinv(matrix.toarray(), hermitian=True).astype(np.float32)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        return join_panels([self._cycle(0, panel) for panel in panels(block, np.float32)])

    def _cycle(self, depth: int, target: np.ndarray) -> np.ndarray:
        if depth == len(self._levels):
            return self._inverse @ target
        matrix, prolongation = self._levels[depth]
        block = np.zeros_like(target)
        for _ in range(SWEEPS):
            sweep(*matrix, target, block, False)
        if prolongation.nnz:
            misfit = target.copy()
            chebyshev.step(*matrix, block, misfit, -1.0, 0.0, 1.0)
            block += prolongation @ self._cycle(depth + 1, prolongation.T @ misfit)
        for _ in range(SWEEPS):
            sweep(*matrix, target, block, True)
        return block
