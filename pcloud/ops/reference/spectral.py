"""Spectral coordinates from a dense eigendecomposition."""

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from pcloud.ops.graph import Graph
from pcloud.ops.spectral import Signs, Spectrum, sign_factors


def dense_adjacency(graph: Graph) -> Tensor:
    """The twin of `Graph.adjacency`."""
    directed = torch.zeros(graph.counts[0], graph.counts[0], dtype=torch.float64)
    for source, target, weight in zip(*graph.edges(), strict=True):
        directed[source, target] = max(float(weight), float(directed[source, target]))
    return torch.maximum(directed, directed.T).fill_diagonal_(0)


def spectral_coordinates(
    graph: Graph, m: int, *, normalised: bool = False, signs: Signs = "cubes"
) -> Spectrum:
    """The twin of `ops.spectral_coordinates`."""
    adjacency = dense_adjacency(graph)
    count = len(adjacency)
    degrees = adjacency.sum(1)
    laplacian = degrees.diag() - adjacency
    if normalised:
        scale = torch.where(degrees > 0, degrees.rsqrt(), 0)
        laplacian = scale[:, None] * laplacian * scale
    pieces = connected_components((adjacency > 0).numpy())[0]
    values, vectors = torch.linalg.eigh(laplacian)
    values = values[pieces:]
    vectors = vectors[:, pieces:] * count**0.5
    if len(values):
        skews = vectors.pow(3).mean(0)
        vectors = vectors * torch.from_numpy(sign_factors(values.numpy(), skews.numpy(), signs))
    pad = torch.nn.ZeroPad1d((0, m))
    return Spectrum(pad(values[None])[0, :m].to(graph.weights), pad(vectors)[:, :m].to(graph.weights))
