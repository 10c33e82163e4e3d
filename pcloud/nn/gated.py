"""GatedGCN (arXiv 1711.07553): message passing in which each edge opens a gate for each channel."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.errors import InputError
from pcloud.nn.rows import by_rows
from pcloud.ops import Edges, gated_mean
from pcloud.ops.kernels.lanes import LANES


class GatedGcn(nn.Module):
    """The gated mean of the neighbours' messages, plus a term of the node's own, through a ReLU.

    Edge features enter both gates and messages. They are not updated from layer to layer, as GraphGPS
    updates them, so that memory grows with the nodes and not with the edges.
    """

    def __init__(self, width: int, edge_channels: int) -> None:
        super().__init__()
        inner = -(-width // LANES) * LANES  # whole vectors, for the fused kernel
        self.terms = nn.Linear(width, 3 * inner, bias=False)
        self.own = nn.Linear(width, inner)
        self.edge_weights = nn.Parameter(torch.randn(2, edge_channels, inner) / max(1, edge_channels) ** 0.5)
        self.project_out = nn.Linear(inner, width, bias=False)

    def forward(self, nodes: Float[Tensor, "*n width"], edges: Edges) -> Float[Tensor, "*n width"]:
        """The edges number the nodes in the order of all leading axes."""
        if (channels := edges.features.shape[1]) != self.edge_weights.shape[1]:
            raise InputError(
                f"the edges have {channels} features; build the network with edge_channels={channels}"
            )
        flat = nodes.flatten(0, -2)
        messages = gated_mean(self.terms(flat).unflatten(1, (3, -1)), edges, self.edge_weights)
        return by_rows(self._update, flat, messages).view(nodes.shape)

    def _update(self, nodes: Tensor, messages: Tensor) -> Tensor:
        return self.project_out((self.own(nodes) + messages).relu_())
