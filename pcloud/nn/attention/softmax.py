"""Softmax attention."""

import torch
from torch.nn.functional import scaled_dot_product_attention

from pcloud.nn.attention.base import DenseAttention, Heads
from pcloud.nn.context import Context

FEW_TOKENS = 256


class SoftmaxAttention(DenseAttention):
    """`softmax(q k^T / sqrt(d)) v`."""

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        mask = None if context.mask is None else context.mask[:, None, None, :]
        if queries.device.type != "cpu" or queries.dtype != torch.bfloat16:
            return scaled_dot_product_attention(queries, keys, values, mask)

        # On a CPU the fused backward pass is several times slower in bfloat16 than in float32.
        # A small score matrix is fastest written out; a large one stays fused, in float32.
        if queries.shape[-2] <= FEW_TOKENS:
            return super().forward(queries, keys, values, context)
        with torch.autocast("cpu", enabled=False):
            mixed = scaled_dot_product_attention(queries.float(), keys.float(), values.float(), mask)
        return mixed.to(values.dtype)
