"""The Laplacian of a graph in which a few nodes have far more edges than all others.

A hub slows a solver in four ways. It adds an eigenvalue as large as its degree, which a polynomial must
damp. It lifts the lowest ones into a cluster far from zero. Ordering its row for a factorisation takes
quadratic time. And a breadth-first order through it scatters neighbours in memory.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from pcloud.ops.kernels import chebyshev
from pcloud.ops.laplacian import Laplacian, Renumbered, factorise, join_panels, panels

MOST_HUBS = 64
FEWEST_EDGES = 128
GAP = 4  # a hub has so many times the edges, and for `D - A` the degree, of any other node
NULL_GROWTH = 6.0  # log of how far rounding errors in the null space may grow before they are taken out


def laplacian_of(adjacency: scipy.sparse.csr_array, normalised: bool) -> Laplacian:
    """A `HubLaplacian` if the graph has hubs."""
    edges = np.diff(adjacency.indptr)
    if edges.max() >= FEWEST_EDGES and len(hubs := _outstanding(edges)):
        return HubLaplacian(adjacency, normalised, hubs)
    return Laplacian(adjacency, normalised)


def _outstanding(sizes: np.ndarray) -> np.ndarray:
    """The most rows, up to `MOST_HUBS`, that are each `GAP` times as large as any other."""
    order = np.argsort(-sizes, kind="stable")[: MOST_HUBS + 1]
    (gaps,) = np.nonzero((sizes[order[:-1]] >= GAP * sizes[order[1:]]) & (sizes[order[1:]] > 0))
    return order[: gaps[-1] + 1 if len(gaps) else 0]


class HubLaplacian(Laplacian):
    """It works on vectors without any share of the hubs' large eigenvectors, so its ceiling is the others'.

    In such a vector, the hubs' entries are a fixed linear function of the rest.
    """

    def __init__(self, adjacency: scipy.sparse.csr_array, normalised: bool, hubs: np.ndarray) -> None:
        self._hubs = hubs
        super().__init__(adjacency, normalised)
        self._dense = np.isin(self.nodes, hubs)
        diagonal = self._entries[np.float64][0]
        self._heavy = _outstanding(diagonal)
        self._ties: dict[type, np.ndarray] = {np.float64: np.zeros((0, self.size))}
        if len(self._heavy):
            # By interlacing, the other eigenvalues are at most those of the matrix without these rows.
            self.ceiling = 2 * float(np.delete(diagonal, self._heavy).max())
            self._ties[np.float64] = self._find_ties(float(diagonal[self._heavy].min()))
        self._ties[np.float32] = self._ties[np.float64].astype(np.float32)

    def _renumber(self, adjacency: scipy.sparse.csr_array) -> Renumbered:
        """Within each component, in the order that the graph would have without its hubs."""
        ordinary = np.isin(np.arange(adjacency.shape[0]), self._hubs, invert=True)
        others = scipy.sparse.diags_array(ordinary.astype(np.float64))
        nodes = reverse_cuthill_mckee(others @ adjacency @ others, symmetric_mode=True).astype(np.int64)
        nodes = nodes[np.diff(adjacency.indptr)[nodes] > 0]
        ordered = adjacency[nodes][:, nodes]
        count, components = connected_components(ordered, connection="strong")
        if count > 1:
            order = np.argsort(components, kind="stable")
            nodes, components, ordered = nodes[order], components[order], ordered[order][:, order]
        pattern = ordered.indices.astype(np.int32), ordered.indptr.astype(np.int32)
        return nodes, np.searchsorted(components, np.arange(count)), (ordered.data, *pattern)

    def _find_ties(self, lightest: float) -> np.ndarray:
        """(heavy, size) that function: subspace iteration, from the hubs' own unit vectors."""
        matrix = self.matrix()
        top = np.zeros((self.size, len(self._heavy)))
        top[self._heavy] = np.eye(len(self._heavy))
        for _ in range(int(40 / np.log(lightest / self.ceiling)) + 2):
            image = matrix @ top
            top = image @ np.linalg.inv(image[self._heavy])
        top[self._heavy] = 0
        return np.ascontiguousarray(-top.T)

    @cached_property
    def _rest(self) -> scipy.sparse.csr_array:
        """The matrix with zeros in the hubs' rows and columns."""
        diagonal, values = self._entries[np.float64]
        columns, starts = self._pattern
        kept = ~(self._dense[columns] | np.repeat(self._dense, np.diff(starts)))
        links = scipy.sparse.csr_array((values * kept, columns, starts), shape=(self.size, self.size))
        return (scipy.sparse.diags_array(diagonal * ~self._dense) - links).tocsr()

    def without_hubs(self) -> scipy.sparse.csr_array:
        diagonal = np.where(self._dense, self._entries[np.float64][0], -self.floor())
        return self._rest + scipy.sparse.diags_array(diagonal)

    def bandwidth(self) -> int:
        rows, columns = self._rest.nonzero()
        return int((rows - columns).max(initial=0))

    def floor(self) -> float:
        """By interlacing, only one eigenvalue for each hub lies below Gershgorin's bound for the rest."""
        if self._dense.sum() > self.size - self.rank:
            return 0.0
        return max(0.0, float(self._rest.sum(1)[~self._dense].min()) - 1e-8 * self.ceiling)

    def deflate(self, block: np.ndarray) -> np.ndarray:
        block = block.copy()
        block[self._heavy] = self._ties[block.dtype.type] @ block
        return super().deflate(block).astype(block.dtype, copy=False)

    def damp(self, block: np.ndarray, above: float, degree: int, dtype: type) -> np.ndarray:
        centre, half = (self.ceiling + above) / 2, (self.ceiling - above) / 2
        period = max(1, int(NULL_GROWTH / np.arccosh(centre / half)))
        matrix = (*self._entries[dtype], *self._pattern)
        damped = []
        for panel in panels(block, dtype):
            last = np.zeros_like(panel)
            for done in range(degree):
                if done % period == 0:
                    panel, last = self.deflate(panel), self.deflate(last)
                chebyshev.step(*matrix, panel, last, (2 if done else 1) / half, centre, -1.0)
                panel, last = last, panel
                panel[self._heavy] = 0
                panel[self._heavy] = self._ties[dtype] @ panel
            damped.append(panel)
        return join_panels(damped)

    def inverse(self, shift: float) -> Callable[[np.ndarray], np.ndarray]:
        """The hubs are eliminated last, through their Schur complement."""
        matrix = (self.matrix() - shift * scipy.sparse.eye_array(self.size)).tocsr()
        dense, rest = self._dense, ~self._dense
        solve = factorise(matrix[rest][:, rest])
        border = matrix[dense][:, rest].toarray()
        through = solve(border.T)
        corner = matrix[dense][:, dense].toarray() - border @ through

        def apply(block: np.ndarray) -> np.ndarray:
            solved = np.empty_like(block)
            inner = solve(block[rest])
            solved[dense] = np.linalg.lstsq(corner, block[dense] - border @ inner)[0]
            solved[rest] = inner - through @ solved[dense]
            return solved

        return apply
