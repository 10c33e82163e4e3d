"""Linear attention under a mask of graph random features (arXiv 2410.03462)."""

import math

import torch
from torch import Tensor, nn

from pcloud import ops
from pcloud.errors import check_count
from pcloud.nn.attention.base import Heads
from pcloud.nn.attention.linear import FavorAttention, LinearAttention, ReluAttention
from pcloud.nn.context import Context


class GrfAttention(LinearAttention):
    """Each token attends to those that its `context.walks` meet. The heads share one learned f.

    f starts by halving at each step, which offsets the doubling of a load at the default `p_halt`.
    """

    options = ("max_length",)
    reads_walks = True

    def __init__(self, head_dim: int, max_length: int = 4) -> None:
        super().__init__(head_dim)
        check_count("max_length", max_length, least=0)
        self.log_f = nn.Parameter(-math.log(2) * torch.arange(max_length + 1))

    @property
    def f(self) -> Tensor:
        """The weight of each length of walk."""
        return self.log_f.exp()

    def mix(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        return ops.grf_attention(queries, keys, values, context.get("walks"), self.f)


class ReluGrfAttention(GrfAttention, ReluAttention):
    """With ReLU features."""


class FavorGrfAttention(GrfAttention, FavorAttention):
    """With FAVOR+ features."""
