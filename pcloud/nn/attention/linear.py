"""Linear attention: non-negative features of queries and keys stand in for the softmax."""

from abc import abstractmethod

import torch
from torch import Tensor

from pcloud.nn.attention.base import Attention, Heads
from pcloud.nn.context import Context


class LinearAttention(Attention):
    """`sum_j (q_i . k_j) v_j / sum_j (q_i . k_j)` over features, in time linear in the tokens."""

    @abstractmethod
    def features(self, queries: Heads, keys: Heads, padding: Tensor | None) -> tuple[Heads, Heads]:
        """Non-negative features; those of keys are zero where (batch, 1, tokens, 1) `padding` is set."""

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        padding = None if context.mask is None else ~context.mask[:, None, :, None]
        # A sum over thousands of tokens overflows float16 and loses its small terms in bfloat16.
        precision = torch.promote_types(values.dtype, torch.float32)
        with torch.autocast(queries.device.type, enabled=False):
            queries, keys = self.features(queries.to(precision), keys.to(precision), padding)
            return self.mix(queries, keys, values.to(precision), context).to(values.dtype)

    def mix(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        """The ratio of the two sums, given the features."""
        total = queries @ keys.sum(-2, keepdim=True).mT
        return (queries / total.clamp(min=1e-6)) @ (keys.mT @ values)


class ReluAttention(LinearAttention):
    """ReLU features. A query that shares no active channel with any key gets zero."""

    def features(self, queries: Heads, keys: Heads, padding: Tensor | None) -> tuple[Heads, Heads]:
        return queries.relu(), keys.relu() if padding is None else keys.relu().masked_fill(padding, 0)


class FavorAttention(LinearAttention):
    """FAVOR+ (arXiv 2009.14794): positive orthogonal random features that estimate the softmax.

    The projection is drawn once and stored with the model, so predictions repeat.
    """

    projection: Tensor

    def __init__(self, head_dim: int, blocks: int = 2) -> None:
        """`blocks` times `head_dim` features are drawn."""
        super().__init__(head_dim)
        bases, triangles = torch.linalg.qr(torch.randn(blocks, head_dim, head_dim))
        # Without the signs of R's diagonal, the directions of a QR basis are not uniform.
        directions = (bases * triangles.diagonal(dim1=1, dim2=2).sign()[:, None]).mT.flatten(0, 1)
        lengths = torch.randn(len(directions), head_dim).norm(dim=1, keepdim=True)
        self.register_buffer("projection", directions * lengths)

    def features(self, queries: Heads, keys: Heads, padding: Tensor | None) -> tuple[Heads, Heads]:
        projection = self.projection.to(keys.dtype).T * self.scale**0.5
        key_logs = keys @ projection - keys.square().sum(-1, keepdim=True) * (self.scale / 2)
        if padding is not None:
            key_logs = key_logs.masked_fill(padding, -torch.inf)
        # Each feature's largest key moves to the query side, and a query's own scale cancels in
        # the ratio. So nothing overflows, and the denominator is at least 1 / features.
        peaks = key_logs.detach().amax(-2, keepdim=True)
        return (queries @ projection + peaks).softmax(-1), (key_logs - peaks).exp()
