"""Springs and dampers between neighbours, whose strengths a network chooses."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

HIDDEN = 32


class PairForces(nn.Module):
    """`sum_j w_ij (a_ij (x_j - x_i) + b_ij (v_j - v_i))`, with a and b from both tokens and their edge.

    A rope's acceleration is its tension times its bend. An MLP learns such a product only slowly.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ends = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * HIDDEN))
        self.edge = nn.Linear(3, HIDDEN, bias=False)
        self.strengths = nn.Linear(HIDDEN, 2, bias=False)
        nn.init.zeros_(self.strengths.weight)

    def forward(
        self,
        tokens: Float[Tensor, "n width"],
        motion: Float[Tensor, "n 2 3"],
        neighbours: Int[Tensor, "n k"],
        weights: Float[Tensor, "n k"],
    ) -> Float[Tensor, "n 3"]:
        """`motion` holds each token's position and velocity, scaled so that neighbours differ by about 1."""
        own, other = self.ends(tokens).chunk(2, 1)
        other, theirs = (
            part.index_select(0, neighbours.flatten()).unflatten(0, neighbours.shape)
            for part in (other, motion)
        )
        differences = theirs - motion[:, None]
        lengths = (differences.square().sum(3, keepdim=True) + 1e-4).sqrt()
        differences = differences * (2 / (1 + lengths))  # bounded, so that a stray is not flung
        parting = (differences[:, :, 0] * differences[:, :, 1]).sum(2, keepdim=True)
        hidden = self.edge(torch.cat([3 * lengths[:, :, :, 0].log1p() - 2, 3 * parting], 2))
        strengths = self.strengths((hidden + own[:, None] + other).relu()) * weights[..., None]
        return (strengths[..., None] * differences).sum((1, 2))
