"""A graph Laplacian as an operator on blocks of vectors, with its null space known exactly."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse

from pcloud.ops.kernels import chebyshev
from pcloud.ops.kernels.adjacency import breadth_first
from pcloud.ops.kernels.lanes import LANES

Renumbered = tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]


class Laplacian:
    """`D - A`, or `I - D^-1/2 A D^-1/2`, over the nodes that have edges.

    Attributes:
        nodes: the graph's number for each row here.
        null: (size, 1) each component's unit null vector, all in one column.
        rank: how many eigenvalues are not zero.
        ceiling: a proven upper bound on the eigenvalues.
    """

    def __init__(self, adjacency: scipy.sparse.csr_array, normalised: bool) -> None:
        self.nodes, self._pieces, (values, columns, starts) = self._renumber(adjacency)
        self.size = len(self.nodes)
        self.rank = self.size - len(self._pieces)
        self._piece_sizes = np.diff(self._pieces, append=self.size)
        degrees = np.add.reduceat(values, starts[:-1])
        if normalised:
            null = np.sqrt(degrees)
            values = values / (np.repeat(null, np.diff(starts)) * null[columns])
            diagonal = np.ones(self.size)
            self.ceiling = 2.0
        else:
            null = np.ones(self.size)
            diagonal = degrees
            # Gershgorin's discs for D^-1 L D: tighter than twice the largest degree.
            around = np.add.reduceat(values * degrees[columns], starts[:-1]) / degrees
            self.ceiling = float((degrees + around).max())
        self.null = (null / np.sqrt(self._piece_sums(null**2)))[:, None]
        self._pattern = (columns, starts)
        self._entries: dict[type, tuple[np.ndarray, np.ndarray]] = {
            np.float64: (diagonal, values),
            np.float32: (diagonal.astype(np.float32), values.astype(np.float32)),
        }

    def _renumber(self, adjacency: scipy.sparse.csr_array) -> Renumbered:
        return breadth_first(adjacency.data, adjacency.indices, adjacency.indptr)

    def _piece_sums(self, rows: np.ndarray) -> np.ndarray:
        return np.repeat(np.add.reduceat(rows, self._pieces), self._piece_sizes, axis=0)

    def matrix(self) -> scipy.sparse.csr_array:
        """The operator as a SciPy matrix."""
        diagonal, values = self._entries[np.float64]
        links = scipy.sparse.csr_array((values, *self._pattern), shape=(self.size, self.size))
        return scipy.sparse.diags_array(diagonal) - links

    def deflate(self, block: np.ndarray) -> np.ndarray:
        """Project out one null vector per connected component."""
        if len(self._pieces) == 1:
            return block - np.dot(self.null, self.null.T @ block)
        return block - self.null * self._piece_sums(self.null * block)

    def apply(self, block: np.ndarray) -> np.ndarray:
        """`L @ block` in float64. The block's width is a multiple of 16."""
        products = []
        for panel in panels(block, np.float64):
            products.append(np.zeros_like(panel))
            chebyshev.step(*self._entries[np.float64], *self._pattern, panel, products[-1], 1.0, 0.0, 0.0)
        return join_panels(products)

    def start(self, width: int) -> np.ndarray:
        """The same random block at every call."""
        return np.random.default_rng(0).random((self.size, width), np.float32) - np.float32(0.5)

    def ritz(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best values and vectors within the block's span, and their residuals."""
        block = self.deflate(block.astype(np.float64, copy=False))
        image = self.apply(block)
        values, mix = scipy.linalg.eigh(block.T @ image, block.T @ block, check_finite=False)
        misfit = image @ mix
        misfit -= block @ (mix * values)
        return values, block @ mix, np.sqrt(np.einsum("ij,ij->j", misfit, misfit))

    def dense_modes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The lowest `count` that are not zero, by a dense solve."""
        values, vectors = np.linalg.eigh(self.matrix().toarray())
        kept = slice(self.size - self.rank, self.size - self.rank + count)
        return values[kept], vectors[:, kept]

    def damp(self, block: np.ndarray, above: float, degree: int, dtype: type) -> np.ndarray:
        """Shrink the part of each vector that belongs to eigenvalues over `above`."""
        matrix = (*self._entries[dtype], *self._pattern)
        return join_panels(
            [
                chebyshev.damp(*matrix, _aligned(panel), _aligned(panel), above, self.ceiling, degree)
                for panel in panels(block, dtype)
            ]
        )

    def floor(self) -> float:
        """A proven lower bound on the eigenvalues that are not zero."""
        return 0.0

    def without_hubs(self) -> scipy.sparse.csr_array:
        """`L - floor()` without the links to hubs. It is positive semi-definite."""
        return self.matrix()

    def bandwidth(self) -> int:
        """How far apart linked rows need to be, hubs aside. A factorisation fills in no further."""
        columns, starts = self._pattern
        return int((np.maximum.reduceat(columns, starts[:-1]) - np.arange(self.size)).max())

    def inverse(self, shift: float) -> Callable[[np.ndarray], np.ndarray]:
        """What applies the inverse of `L - shift` to a block."""
        return factorise(self.matrix() - shift * scipy.sparse.eye_array(self.size))


def factorise(matrix: scipy.sparse.csr_array) -> Callable[[np.ndarray], np.ndarray]:
    """What solves a symmetric system for a block."""
    from scipy.sparse.linalg import splu

    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve


def panels(block: np.ndarray, dtype: type) -> list[np.ndarray]:
    """Sixteen columns each, as the kernels take them."""
    firsts = range(0, block.shape[1], LANES)
    return [np.ascontiguousarray(block[:, first : first + LANES], dtype) for first in firsts]


def join_panels(parts: list[np.ndarray]) -> np.ndarray:
    """The inverse of `panels`."""
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _aligned(panel: np.ndarray) -> np.ndarray:
    """A copy whose rows start on cache lines: a load that straddles two costs twice as much."""
    room = np.empty(panel.size + LANES, panel.dtype)
    first = -room.ctypes.data % 64 // room.itemsize
    copy = room[first : first + panel.size].reshape(panel.shape)
    copy[:] = panel
    return copy
