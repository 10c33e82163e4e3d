"""k-MIP attention (arXiv 2604.03815)."""

from pcloud import ops
from pcloud.errors import check_count
from pcloud.nn.attention.base import Attention, Heads
from pcloud.nn.context import Context


class KmipAttention(Attention):
    """Softmax attention over each query's `top_k` keys of largest inner product, found exactly."""

    options = ("top_k",)

    def __init__(self, head_dim: int, top_k: int = 10) -> None:
        super().__init__(head_dim)
        check_count("top_k", top_k)
        self.top_k = top_k

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        return ops.kmip_attention(queries, keys, values, self.top_k, mask=context.mask, scale=self.scale)
