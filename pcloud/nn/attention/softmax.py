"""Softmax attention."""

import torch
from torch.nn.functional import scaled_dot_product_attention

from pcloud.nn.attention.base import Attention, Bias, Heads
from pcloud.nn.context import Context

FEW_TOKENS = 256


class SoftmaxAttention(Attention):
    """`softmax(q k^T / sqrt(d)) v`."""

    takes_bias = True

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context, bias: Bias = None) -> Heads:
        if context.mask is not None:
            padding = torch.where(context.mask, 0, -torch.inf).to(queries.dtype)[:, None, None, :]
            bias = padding if bias is None else bias + padding
        if queries.device.type != "cpu" or queries.dtype != torch.bfloat16:
            return scaled_dot_product_attention(queries, keys, values, bias)

        # On a CPU the fused backward pass is several times slower in bfloat16 than in float32.
        # A small score matrix is fastest written out; a large one stays fused, in float32.
        if queries.shape[-2] <= FEW_TOKENS:
            scores = (queries * self.scale) @ keys.mT
            return (scores if bias is None else scores + bias).softmax(-1) @ values
        with torch.autocast("cpu", enabled=False):
            bias = None if bias is None else bias.float()
            mixed = scaled_dot_product_attention(queries.float(), keys.float(), values.float(), bias)
        return mixed.to(values.dtype)
