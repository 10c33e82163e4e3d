"""What every kind of attention provides."""

from abc import ABC, abstractmethod

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.nn.context import Context

Heads = Float[Tensor, "batch heads tokens channels"]
Scores = Float[Tensor, "batch heads tokens tokens"]
# Plain values, which a config and a model file can hold.
AttentionOptions = dict[str, bool | int | float | str | None]


class Attention(nn.Module, ABC):
    """Mixes values by queries and keys that the block has already projected and rotated."""

    offset = False  # whether the block's MLP takes `x - attention(x)`, as in PCT
    reads_walks = False  # whether a model must sample `context.walks`
    reads_graph = False  # whether it stays within `context.graph`, which a model must then give
    options: tuple[str, ...] = ()  # its keywords: the block's own arguments, or keys of `attention_options`

    def __init__(self, head_dim: int) -> None:
        super().__init__()
        self.scale = head_dim**-0.5

    @abstractmethod
    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        """Return one mixed value per query. Padding must not reach any real token."""


class DenseAttention(Attention):
    """A kind that can write out a weight for every pair of tokens."""

    def scores(self, queries: Heads, keys: Heads) -> Scores:
        """Scaled dot products."""
        return (queries * self.scale) @ keys.mT

    def weights(self, scores: Scores, context: Context) -> Scores:
        """Weights that sum to 1 over the keys and are 0 on padding."""
        if context.mask is not None:
            scores = scores.masked_fill(~context.mask[:, None, None, :], -torch.inf)
        return scores.softmax(-1)

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        return self.weights(self.scores(queries, keys), context) @ values
