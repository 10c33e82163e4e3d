"""Add WIRE to an attention layer of your own, and check that the result ignores pose and order."""

import numpy as np
import torch
from torch import Tensor, nn

from pcloud import ops
from pcloud.core import check_invariance
from pcloud.nn import Wire


class MyAttention(nn.Module):
    def __init__(self, width: int = 32, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.wire = Wire(head_dim=width // heads, heads=heads, m=10)

    def forward(self, tokens: Tensor, coordinates: Tensor) -> Tensor:
        queries, keys, values = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        queries, keys = self.wire(queries, keys, coordinates)  # the one new line
        return nn.functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)


torch.manual_seed(0)
embed = nn.Linear(20, 32)
attention = MyAttention()


def encode(points: np.ndarray) -> Tensor:
    graph = ops.knn_graph(torch.from_numpy(points)[None], k=20)
    coordinates = ops.spectral_coordinates(graph, m=10).vectors
    return attention(embed(graph.distances), coordinates).mean(1)[0]


clouds = np.random.default_rng(0).normal(size=(5, 500, 3)).astype(np.float32)
print("invariant:", check_invariance(encode, clouds).passed)
