"""Tangent planes from an eigendecomposition of each neighbourhood's covariance."""

import torch
from torch import Tensor

from pcloud.ops.graph import KnnGraph


def tangent_planes(points: Tensor, graph: KnnGraph) -> Tensor:
    """The twin of `ops.tangent_planes`."""
    members = torch.cat([points[:, None], points[graph.indices]], 1).double()
    weights = torch.nn.functional.pad(graph.weights, (1, 0), value=1.0).double()[..., None]
    centred = members - (weights * members).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
    spreads, axes = torch.linalg.eigh((weights * centred).mT @ centred)
    spreads = (spreads / spreads.sum(1, keepdim=True)).nan_to_num()
    others = spreads.roll(1, 1) * spreads.roll(2, 1)
    shares = others / (others.sum(1, keepdim=True) + 1e-2)
    return ((axes * shares[:, None]) @ axes.mT)[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
