"""Knyazev's locally optimal block preconditioned conjugate gradients (SIAM J. Sci. Comput. 23, 2001).

What makes it fast: the dense work goes through a few rows at a time, which stay in the cache.
"""

from collections.abc import Callable, Iterator

import numpy as np

from pcloud.ops.laplacian import Laplacian

ROWS = 1024
DEPENDENT = 1e-10  # a direction of the basis with less squared length than this is left out


def lobpcg(
    laplacian: Laplacian, precondition: Callable[[np.ndarray], np.ndarray], width: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Ever better values, vectors and residuals, until the basis collapses.

    The vectors are overwritten by the next step. The residuals are carried along, so they may drift.
    """
    # Side by side: the vectors, their last steps, and the new directions.
    basis, image = np.zeros((2, laplacian.size, 3 * width))
    misfit = np.empty((laplacian.size, width), np.float32)
    chunks = [slice(first, first + ROWS) for first in range(0, laplacian.size, ROWS)]
    directions = laplacian.start(width)
    while True:
        directions = laplacian.deflate(directions.astype(np.float64))
        applied = laplacian.apply(directions)
        gram, projected = np.zeros((2, 3 * width, 3 * width))
        for rows in chunks:
            basis[rows, -width:] = directions[rows]
            image[rows, -width:] = applied[rows]
            gram += basis[rows].T @ basis[rows]
            projected += basis[rows].T @ image[rows]
        if not np.isfinite(gram).all() or (unit := _orthonormal(gram)).shape[1] < width:
            return
        values, mix = np.linalg.eigh(unit.T @ projected @ unit)
        values = values[:width]
        mix = np.tile(unit @ mix[:, :width], 2)
        mix[:width, width:] = 0
        squares = np.zeros(width)
        for rows in chunks:
            basis[rows, :-width] = vectors = basis[rows] @ mix
            image[rows, :-width] = images = image[rows] @ mix
            misfit[rows] = left = (images[:, :width] - vectors[:, :width] * values) / laplacian.ceiling
            squares += np.einsum("ij,ij->j", left, left)
        yield values, basis[:, :width], np.sqrt(squares) * laplacian.ceiling
        directions = precondition(misfit)


def _orthonormal(gram: np.ndarray) -> np.ndarray:
    """The combinations of a basis that are orthonormal, given its inner products."""
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = values > DEPENDENT
    return vectors[:, kept] / np.sqrt(values[kept]) / lengths[:, None]
