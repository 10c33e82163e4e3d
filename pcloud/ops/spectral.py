"""Spectral coordinates: each node's entries in the lowest eigenvectors of the graph Laplacian."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from pcloud.errors import InputError, check_choice, check_count
from pcloud.ops import device
from pcloud.ops.device.laplacian import DeviceLaplacian
from pcloud.ops.device.lists import Adjacency
from pcloud.ops.eigensolver import lowest_modes
from pcloud.ops.graph import Graph
from pcloud.ops.hub_laplacian import laplacian_of
from pcloud.ops.kernels.adjacency import breadth_first, symmetrise
from pcloud.ops.kernels.threads import thread_map

Signs = Literal["cubes", "soft", "raw"]

# Under "soft", a vector has its full size once its mean cube and its relative gap reach these.
CLEAR_SKEW = 0.02
CLEAR_GAP = 0.02
TOLERANCE = 5e-5
FEW_NODES = 64  # up to here, setting up a sparse matrix costs more than the whole dense solve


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
    tolerance: float = TOLERANCE,
) -> Spectrum:
    """The m eigenvectors of `L = D - A` with the lowest non-zero eigenvalues.

    One zero eigenvalue per connected component is left out. A graph with fewer than m others is padded
    with zeros, and so are the padding rows of a batch. On a CPU, the same graph gives the same
    result on every run. There is no gradient.

    Args:
        graph: from `knn_graph` or `Graph.from_edges`.
        m: how many coordinates each node gets.
        normalised: use `I - D^-1/2 A D^-1/2`, where a node without edges counts as a component.
        signs: "cubes" gives each vector the sign that makes the sum of its cubes positive. That
            leaves symmetric graphs ambiguous, so "soft" also shrinks a vector smoothly to zero as
            its cube sum or its gap to the next eigenvalue vanishes: use it where invariance matters
            more than keeping every vector. "raw" keeps the solver's signs, as published.
        tolerance: about the root-mean-square error left in a vector.
    """
    _check(graph, m, signs, tolerance)
    vectors = _zeros(graph, *graph.shape, m)
    own = [
        rows[:count]
        for rows, count in zip(vectors.view(len(graph.counts), graph.shape[-1], m), graph.counts, strict=True)
    ]
    values = _solve(graph, own, normalised, signs, tolerance)
    return Spectrum(
        vectors.new_tensor(values).view(*graph.shape[:-1], m).to(graph.weights.device),
        vectors.to(graph.weights.device),
    )


def stacked_coordinates(
    graph: Graph, m: int, *, normalised: bool = False, signs: Signs = "cubes"
) -> Float[Tensor, "nodes m"]:
    """The vectors of `spectral_coordinates`, one graph's nodes after another's, with no padding between."""
    _check(graph, m, signs, TOLERANCE)
    vectors = _zeros(graph, sum(graph.counts), m)
    _solve(graph, vectors.split(graph.counts), normalised, signs, TOLERANCE)
    return vectors.to(graph.weights.device)


def _check(graph: Graph, m: int, signs: Signs, tolerance: float) -> None:
    if not isinstance(graph, Graph):
        raise InputError(f"graph must come from knn_graph or Graph.from_edges, not be a {type(graph)}")
    check_count("m", m, least=0)
    check_choice("signs", signs, get_args(Signs))
    if not 0 < tolerance < 1:
        raise InputError(f"tolerance must lie between 0 and 1, not {tolerance}")


def _zeros(graph: Graph, *shape: int) -> Tensor:
    """Where the graph is solved."""
    precision = torch.float64 if graph.weights.dtype == torch.float64 else torch.float32
    return torch.zeros(
        shape, dtype=precision, device=graph.weights.device if device.serves(graph.weights) else "cpu"
    )


def _solve(
    graph: Graph, vectors: Sequence[Tensor], normalised: bool, signs: Signs, tolerance: float
) -> np.ndarray:
    """Fill in each graph's (n, m) zeros, and return the eigenvalues."""
    m = vectors[0].shape[1]
    values = np.zeros((len(vectors), m))
    wanted = m + 1 if signs == "soft" else m

    def on_host(item: int, out: np.ndarray) -> None:
        count = graph.counts[item]
        if count <= FEW_NODES:
            nodes, found, modes = _dense_modes(graph, item, wanted, normalised)
        elif (adjacency := graph.adjacency(item)).nnz and m:
            laplacian = laplacian_of(adjacency, normalised)
            solved = lowest_modes(laplacian, wanted, tolerance)
            assert solved is not None
            nodes = laplacian.nodes
            found, modes = solved
        else:
            return
        if kept := min(m, len(found)):
            modes = modes * np.sqrt(count)
            modes *= sign_factors(found, np.einsum("ij,ij,ij->j", modes, modes, modes) / len(modes), signs)
            values[item, :kept] = found[:kept]
            out[nodes, :kept] = modes[:, :kept]

    if vectors[0].is_cpu:
        arrays = [out.numpy() for out in vectors]
        thread_map(lambda item: on_host(item, arrays[item]), range(len(vectors)))
        return values
    links = Adjacency.of(*graph.links(), sum(graph.counts))
    firsts = [0, *accumulate(graph.counts)]
    for item, out in enumerate(vectors):
        operator = DeviceLaplacian(links, firsts[item], firsts[item + 1], normalised)
        if not (kept := min(m, operator.rank)):
            continue
        if (solved := lowest_modes(operator, wanted, tolerance)) is None:
            on_host(item, spare := np.zeros(out.shape))
            out.copy_(torch.from_numpy(spare))
            continue
        found = solved[0]
        modes = solved[1] * len(out) ** 0.5
        modes = modes * modes.new_tensor(sign_factors(found, modes.pow(3).mean(0).cpu().numpy(), signs))
        values[item, :kept] = found[:kept]
        out[operator.nodes, :kept] = modes[:, :kept].to(out.dtype)
    return values


def _dense_modes(
    graph: Graph, item: int, wanted: int, normalised: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes that have edges, and their lowest values and unit vectors."""
    sources, targets, weights = graph.edges(item)
    adjacency = symmetrise(sources, targets, weights.astype(np.float64), graph.counts[item])
    nodes, pieces, (weights, columns, starts) = breadth_first(*adjacency)
    if not (len(nodes) and wanted):
        return nodes, np.zeros(0), np.zeros((len(nodes), 0))
    rows = np.repeat(np.arange(len(nodes)), np.diff(starts))
    degrees = np.add.reduceat(weights, starts[:-1])
    if normalised:
        roots = np.sqrt(degrees)
        weights = weights / (roots[rows] * roots[columns])
        degrees = np.ones(len(nodes))
    laplacian = np.diag(degrees)
    laplacian[rows, columns] = -weights
    values, vectors = np.linalg.eigh(laplacian)
    kept = slice(len(pieces), len(pieces) + wanted)
    return nodes, values[kept], vectors[:, kept]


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
