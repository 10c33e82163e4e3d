"""The transformer block that every model uses."""

from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.errors import InputError, check_choice, check_count
from pcloud.nn.attention import ATTENTIONS
from pcloud.nn.attention.base import DenseAttention, Heads
from pcloud.nn.context import Context
from pcloud.nn.encoding import make_encoding
from pcloud.nn.relations import Relations


class Block(nn.Module):
    """Pre-norm attention and an MLP, with a free choice of position encoding and attention kind.

    Args:
        width: channels of a token, shared evenly among the heads.
        heads: attention heads.
        encoding: "none", "rope" (reads `context.positions`) or "wire" (reads `context.spectrum`).
        attention: a name in `pcloud.nn.attention.ATTENTIONS`.
        m: spectral coordinates per token, for WIRE.
        wire_scale: the standard deviation of WIRE's first frequencies.
        expansion: the MLP's hidden width over `width`.
        pair_channels: if not 0, attention also reads that many channels of `context.pairs`.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        encoding: str = "wire",
        attention: str = "softmax",
        *,
        m: int = 10,
        wire_scale: float = 0.3,
        expansion: int = 2,
        pair_channels: int = 0,
    ) -> None:
        super().__init__()
        check_choice("attention", attention, ATTENTIONS)
        for name, count in {"width": width, "heads": heads, "expansion": expansion}.items():
            check_count(name, count)
        if width % heads:
            raise InputError(f"width {width} cannot be shared evenly among {heads} heads")
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project_in = nn.Linear(width, 3 * width, bias=False)
        self.project_out = nn.Linear(width, width, bias=False)
        self.mlp = nn.Sequential(
            nn.Linear(width, expansion * width, bias=False),
            nn.ReLU(),
            nn.Linear(expansion * width, width, bias=False),
        )
        self.attention = ATTENTIONS[attention](width // heads)
        if pair_channels and not isinstance(self.attention, DenseAttention):
            raise InputError(f"{attention} attention has no weight for each pair; turn relations off")
        self.relations = Relations(pair_channels, heads, width) if pair_channels else None
        self.encoding = make_encoding(encoding, width // heads, heads, m, wire_scale)

    def forward(
        self, tokens: Float[Tensor, "batch tokens width"], context: Context
    ) -> Float[Tensor, "batch tokens width"]:
        projected = self.project_in(self.attention_norm(tokens))
        queries, keys, values = rearrange(
            projected, "b n (part h d) -> part b h n d", part=3, h=self.heads
        ).contiguous()
        if self.encoding is not None:
            queries, keys = self.encoding(queries, keys, context.get(self.encoding.reads))
        attended = self._attend(queries, keys, values, context)
        if self.attention.offset:
            return tokens + self.mlp(self.mlp_norm(tokens - attended))
        tokens = tokens + attended
        return tokens + self.mlp(self.mlp_norm(tokens))

    def _attend(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Tensor:
        if self.relations is None:
            return self._merge(self.attention(queries, keys, values, context))
        assert isinstance(self.attention, DenseAttention)
        pairs = context.get("pairs")
        weights = self.attention.weights(
            self.attention.scores(queries, keys) + self.relations.bias(pairs), context
        )
        return self._merge(weights @ values) + self.relations(weights, pairs)

    def _merge(self, mixed: Heads) -> Tensor:
        return self.project_out(rearrange(mixed, "b h n d -> b n (h d)"))
