"""Spectral coordinates: each node's entries in the lowest eigenvectors of the graph Laplacian."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from pcloud.errors import InputError, check_choice, check_count
from pcloud.ops.eigensolver import lowest_modes
from pcloud.ops.graph import Graph
from pcloud.ops.kernels.threads import thread_map
from pcloud.ops.laplacian import Laplacian

Signs = Literal["cubes", "soft", "raw"]

# Under "soft", a vector has its full size once its mean cube and its relative gap reach these.
CLEAR_SKEW = 0.02
CLEAR_GAP = 0.02


class Spectrum(NamedTuple):
    """Eigenvalues in ascending order, and eigenvectors of mean square 1. Zeros pad both."""

    values: Float[Tensor, "*batch m"]
    vectors: Float[Tensor, "*batch n m"]


def spectral_coordinates(
    graph: Graph,
    m: int,
    *,
    normalised: bool = False,
    signs: Signs = "cubes",
    tolerance: float = 5e-5,
) -> Spectrum:
    """The m eigenvectors of `L = D - A` with the lowest non-zero eigenvalues.

    One zero eigenvalue per connected piece is left out. A graph with fewer than m others is padded
    with zeros, and so are the padding rows of a batch. The same graph gives the same result on
    every run. There is no gradient.

    Args:
        graph: from `knn_graph` or `Graph.from_edges`.
        m: how many coordinates each node gets.
        normalised: use `I - D^-1/2 A D^-1/2`, where a node without edges counts as a piece.
        signs: "cubes" gives each vector the sign that makes the sum of its cubes positive. That
            leaves symmetric graphs ambiguous, so "soft" also shrinks a vector smoothly to zero as
            its cube sum or its gap to the next eigenvalue vanishes: use it where invariance matters
            more than keeping every vector. "raw" keeps the solver's signs, as published.
        tolerance: about the root-mean-square error left in a vector.
    """
    if not isinstance(graph, Graph):
        raise InputError(f"graph must come from knn_graph or Graph.from_edges, not be a {type(graph)}")
    check_count("m", m, least=0)
    check_choice("signs", signs, get_args(Signs))
    if not 0 < tolerance < 1:
        raise InputError(f"tolerance must lie between 0 and 1, not {tolerance}")

    precision = np.float64 if graph.weights.dtype == torch.float64 else np.float32
    values = np.zeros((len(graph.counts), m), precision)
    vectors = np.zeros((len(graph.counts), graph.shape[-1], m), precision)

    def solve(item: int) -> None:
        adjacency = graph.adjacency(item)
        if adjacency.nnz == 0 or m == 0:
            return
        laplacian = Laplacian(adjacency, normalised)
        found, modes = lowest_modes(laplacian, m + (signs == "soft"), tolerance)
        modes = modes * np.sqrt(graph.counts[item])
        modes *= sign_factors(found, np.einsum("ij,ij,ij->j", modes, modes, modes) / len(modes), signs)
        kept = min(m, len(found))
        values[item, :kept], vectors[item, laplacian.nodes, :kept] = found[:kept], modes[:, :kept]

    thread_map(solve, range(len(graph.counts)))
    device = graph.weights.device
    return Spectrum(
        torch.from_numpy(values.reshape(*graph.shape[:-1], m)).to(device),
        torch.from_numpy(vectors.reshape(*graph.shape, m)).to(device),
    )


def sign_factors(values: np.ndarray, skews: np.ndarray, signs: Signs) -> np.ndarray:
    """What to multiply each eigenvector by, given the eigenvalues and each vector's mean cube."""
    if signs == "raw":
        return np.ones_like(values)
    factors = np.where(skews < 0, -1.0, 1.0)
    if signs == "soft":
        gaps = np.concatenate([[1.0], np.diff(values) / values[1:], [1.0]])
        for clarity in (np.abs(skews) / CLEAR_SKEW, np.minimum(gaps[:-1], gaps[1:]) / CLEAR_GAP):
            clarity = np.minimum(clarity, 1)
            factors *= clarity**2 * (3 - 2 * clarity)
    return factors
