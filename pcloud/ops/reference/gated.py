"""The gated mean, one node at a time."""

import torch
from torch import Tensor

from pcloud.ops.edges import Edges
from pcloud.ops.gated import FLOOR


def gated_mean(nodes: Tensor, edges: Edges, weights: Tensor) -> Tensor:
    """The twin of `ops.gated_mean`."""
    means = []
    for node, own in enumerate(nodes):
        rows = slice(edges.starts[node], edges.starts[node + 1])
        others = nodes[edges.sources[rows]]
        features = edges.features[rows]
        gates = edges.weights[rows, None] * torch.sigmoid(own[0] + others[:, 1] + features @ weights[0])
        means.append((gates * (others[:, 2] + features @ weights[1])).sum(0) / (gates.sum(0) + FLOOR))
    return torch.stack(means)
