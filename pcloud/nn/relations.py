"""Let dense attention see how each two tokens lie to one another."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.nn.attention.base import Scores

Pairs = Float[Tensor, "batch tokens tokens channels"]


class Relations(nn.Module):
    """Pair features bias each head's scores, and each token learns the mean pair that it attended to."""

    def __init__(self, channels: int, heads: int, width: int) -> None:
        super().__init__()
        self.mix = nn.Parameter(0.5 * torch.randn(heads, channels))
        self.project = nn.Linear(heads * channels, width, bias=False)

    def bias(self, pairs: Pairs) -> Scores:
        """To be added to the scores."""
        return (self.mix @ pairs.flatten(0, 2).T).unflatten(1, pairs.shape[:3]).transpose(0, 1)

    def forward(self, weights: Scores, pairs: Pairs) -> Float[Tensor, "batch tokens width"]:
        return self.project((weights.transpose(1, 2) @ pairs).flatten(2))
