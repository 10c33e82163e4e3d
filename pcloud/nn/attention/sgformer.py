"""SGFormer's simple global attention (arXiv 2306.10759)."""

import torch
from torch import Tensor

from pcloud.nn.attention.base import Attention, Heads
from pcloud.nn.context import Context


class SgformerAttention(Attention):
    """Weights of `N delta_ij + q_i . k_j`, over their sum, in time linear in the N tokens.

    Queries and keys are divided by their Frobenius norms, as published, but for each graph and head alone.
    """

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        precision = torch.promote_types(values.dtype, torch.float32)
        with torch.autocast(queries.device.type, enabled=False):
            q, k, v = (part.to(precision) for part in (queries, keys, values))
            count: Tensor | int = q.shape[2]
            if context.mask is not None:
                real = context.mask[:, None, :, None]
                q, k, v = (part.masked_fill(~real, 0) for part in (q, k, v))
                count = real.sum(2, keepdim=True)
            q, k = (part * (part.square().sum((2, 3), keepdim=True) + 1e-12).rsqrt() for part in (q, k))
            total = count + q @ k.sum(2, keepdim=True).mT
            return ((count * v + q @ (k.mT @ v)) / total.clamp(min=1e-6)).to(values.dtype)
