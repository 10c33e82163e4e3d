"""PCT's offset attention (arXiv 2012.09688)."""

import torch

from pcloud.nn.attention.base import Attention, Bias, Heads
from pcloud.nn.context import Context


class OffsetAttention(Attention):
    """Weights normalised by a softmax over the queries, then by their sum over the keys."""

    offset = True
    takes_bias = True

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context, bias: Bias = None) -> Heads:
        scores = (queries * self.scale) @ keys.mT
        scores = scores if bias is None else scores + bias
        lowest = torch.finfo(scores.dtype).min
        if context.mask is not None:
            scores = scores.masked_fill(~context.mask[:, None, :, None], lowest)
        # Dividing by the sum over keys is a softmax of the logarithms, which cannot underflow.
        shares = scores.log_softmax(-2)
        if context.mask is not None:
            shares = shares.clamp(min=lowest).masked_fill(~context.mask[:, None, None, :], -torch.inf)
        return shares.softmax(-1) @ values
