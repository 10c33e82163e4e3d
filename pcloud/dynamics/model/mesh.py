"""A wide layer that reaches as far in a large scene as in a small one."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.dynamics.geometry.fields import Scale
from pcloud.nn.dense import dense

CHANNELS = 16
HIDDEN = 64


class MeshLayer(nn.Module):
    """Tokens are averaged onto a grid's nodes, pass an MLP there, and come back with their slopes.

    Global attention mixes all the tools of a scene, so what it learns of one or two is wrong for thirty.
    """

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.down = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, CHANNELS))
        self.on_nodes = nn.Sequential(nn.Linear(CHANNELS + 1, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, CHANNELS))
        self.up = nn.Linear(4 * CHANNELS, width, bias=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, expansion * width, bias=False),
            nn.ReLU(inplace=True),
            nn.Linear(expansion * width, width, bias=False),
        )

    def forward(
        self,
        tokens: Float[Tensor, "rows width"],
        real: Float[Tensor, "rows 1"],
        scale: Scale,
        headings: Tensor,
    ) -> Float[Tensor, "rows width"]:
        """`real` is 0 for padding, and else 1."""
        sent = dense([*self.down], tokens) * real
        with torch.autocast(tokens.device.type, enabled=False):
            nodes = scale.grid.scatter(sent) / (scale.mass + 0.1 * scale.full)
            nodes = nodes + dense([*self.on_nodes], nodes, 2 * scale.mass / (scale.mass + scale.full))
            heard = scale.grid.gather(nodes, headings).flatten(1)
        tokens = dense([self.up], heard, residual=tokens)
        return dense([*self.mlp], tokens, residual=tokens)
