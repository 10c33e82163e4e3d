"""Nearest neighbours from the whole distance matrix."""

import torch
from torch import Tensor

from pcloud.ops.graph import WEIGHT_FLOOR, KnnGraph
from pcloud.ops.knn import Weighting


def squared_distances(points: Tensor) -> Tensor:
    """(N, N) in float64, summed axis by axis as the kernels do, so that ties round alike."""
    squares = torch.zeros(len(points), len(points), dtype=torch.float64)
    for axis in points.double().T:
        squares += (axis[:, None] - axis[None]) ** 2
    return squares


def knn_graph(points: Tensor, k: int, *, weighting: Weighting = "fading") -> KnnGraph:
    """The twin of `ops.knn_graph`."""
    squares, order = squared_distances(points).fill_diagonal_(torch.inf).sort(stable=True)
    k = min(k, len(points) - 1)
    kept = squares[:, :k]
    rim = squares[:, k, None]  # the rim is infinite if nothing is left out
    weights = torch.where(rim > 0, 1 - kept / rim, 1) if weighting == "fading" else torch.ones_like(kept)
    weights[weights < WEIGHT_FLOOR] = 0
    return KnnGraph(order[:, :k], kept.sqrt().to(points.dtype), weights.to(points.dtype), [len(points)])
