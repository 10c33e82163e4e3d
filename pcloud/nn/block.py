"""The transformer block that every model uses."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import linear

from pcloud.errors import InputError, UnregisteredError, check_choice, check_count, check_counts, check_share
from pcloud.nn.attention import ATTENTIONS, Attention
from pcloud.nn.attention.base import AttentionOptions, DenseAttention, Heads
from pcloud.nn.attention.linear import LinearAttention
from pcloud.nn.context import Context
from pcloud.nn.dense import fused, fused_parts, fuses
from pcloud.nn.dropout import Dropout
from pcloud.nn.encoding import make_encoding
from pcloud.nn.gated import GatedGcn
from pcloud.nn.relations import Relations
from pcloud.nn.rows import by_rows
from pcloud.ops.batch import real_rows


class Block(nn.Module):
    """Pre-norm attention and an MLP, with a free choice of position encoding and attention kind.

    With `edge_channels` it is a GPS block (arXiv 2205.12454): message passing runs beside the attention.

    Args:
        width: channels of a token, shared evenly among the heads.
        heads: attention heads.
        encoding: "none", "rope" (reads `context.positions`) or "wire" (reads `context.spectrum`).
        attention: a name in `pcloud.nn.attention.ATTENTIONS`, or "none".
        m: spectral coordinates per token, for WIRE.
        wire_scale: the standard deviation of WIRE's first frequencies.
        expansion: the MLP's hidden width over `width`.
        pair_channels: if not 0, attention also reads that many channels of `context.pairs`.
        key_width: channels of each head's queries and keys. By default they are as wide as its values.
        top_k: the keys that each query attends to, for "kmip".
        max_length: that of `context.walks`, for "grf" and "grf-favor".
        hops: how far a token sees on `context.graph`, for "window".
        edge_channels: if given, GatedGCN reads `context.edges`, which have that many features.
        attention_options: values for the other `options` of a registered attention kind.
        dropout: of what each branch adds to the tokens, in training.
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
        key_width: int | None = None,
        top_k: int = 10,
        max_length: int = 4,
        hops: int = 2,
        edge_channels: int | None = None,
        attention_options: AttentionOptions | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_choice("attention", attention, [*ATTENTIONS, "none"], UnregisteredError)
        check_counts("", width=width, heads=heads, expansion=expansion, top_k=top_k)
        if width % heads:
            raise InputError(f"width {width} cannot be shared evenly among {heads} heads")
        key_width = width // heads if key_width is None else key_width
        check_count("key_width", key_width)
        check_share("dropout", dropout)
        self.dropout = Dropout(dropout) if dropout else nn.Identity()
        self.heads = heads
        self.parts = [heads * key_width, heads * key_width, width]
        kind = ATTENTIONS.get(attention)
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        if kind is not None:
            self.project_in = nn.Linear(width, sum(self.parts), bias=False)
            self.project_out = nn.Linear(width, width, bias=False)
        self.mlp = nn.Sequential(
            nn.Linear(width, expansion * width, bias=False),
            nn.ReLU(inplace=True),
            nn.Linear(expansion * width, width, bias=False),
        )
        options = {"top_k": top_k, "max_length": max_length, "hops": hops}
        self.attention = _make_attention(kind, key_width, options, attention_options or {}) if kind else None
        if pair_channels and not isinstance(self.attention, DenseAttention):
            raise InputError(f"{attention} attention has no weight for each pair; turn relations off")
        self.relations = Relations(pair_channels, heads, width) if pair_channels else None
        self.encoding = make_encoding(encoding, key_width, heads, m, wire_scale) if kind else None
        self.local = None if edge_channels is None else GatedGcn(width, edge_channels)

    def forward(
        self, tokens: Float[Tensor, "batch tokens width"], context: Context
    ) -> Float[Tensor, "batch tokens width"]:
        if context.mask is not None:  # a weight of zero would not hide NaN
            tokens = torch.where(context.mask[..., None], tokens, tokens.nan_to_num(0, 0, 0))
        if self._fuses(tokens):
            return self._fused(tokens, context)
        normed = self.attention_norm(tokens)
        if self.local is not None:
            tokens = tokens + self.dropout(self.local(normed, context.get("edges")))
        if self.attention is not None:
            attended = self.dropout(self._attend(normed, context))
            if self.attention.offset:
                return tokens + self.mlp(self.mlp_norm(tokens - attended))
            tokens = tokens + attended
        if self.local is not None:
            return by_rows(self._feed_forward, tokens.flatten(0, 1)).view(tokens.shape)
        return self._feed_forward(tokens)

    def _fuses(self, tokens: Tensor) -> bool:
        """Whether this is plain linear attention that predicts for very many narrow tokens."""
        return (
            isinstance(self.attention, LinearAttention)
            and self.local is None
            and not (self.training and isinstance(self.dropout, Dropout))
            and self.encoding is None
            and tokens.is_contiguous()
            and fuses([self.project_in, *self.mlp], tokens.flatten(0, 1))
        )

    def _fused(self, tokens: Tensor, context: Context) -> Tensor:
        rows = tokens.flatten(0, 1)
        parts = fused_parts([self.attention_norm, self.project_in], self.parts, rows)
        queries, keys, values = (self._by_heads(part.unflatten(0, tokens.shape[:2])) for part in parts)
        mixed = self._mix(queries, keys, values, context)
        rows = fused([self.project_out], rearrange(mixed, "b h n d -> (b n) (h d)"), residual=rows)
        return fused([self.mlp_norm, *self.mlp], rows, residual=rows).view_as(tokens)

    def _by_heads(self, part: Tensor) -> Heads:
        return rearrange(part, "b n (h d) -> b h n d", h=self.heads).contiguous()

    def _feed_forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.dropout(self.mlp(self.mlp_norm(tokens)))

    def _attend(self, normed: Tensor, context: Context) -> Tensor:
        if self.heads == 1:  # three products then give the layout that attention reads, with no copy
            parts = [linear(normed, weight) for weight in self.project_in.weight.split(self.parts)]
        else:
            parts = self.project_in(normed).split(self.parts, 2)
        queries, keys, values = map(self._by_heads, parts)
        if self.encoding is not None:
            queries, keys = self.encoding(queries, keys, context.get(self.encoding.reads))
        if self.relations is None:
            return self._merge(self._mix(queries, keys, values, context))
        assert isinstance(self.attention, DenseAttention)
        pairs = context.get("pairs")
        weights = self.attention.weights(
            self.attention.scores(queries, keys) + self.relations.bias(pairs), context
        )
        return self._merge(weights @ values) + self.relations(weights, pairs)

    def _mix(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        """Graphs that share a row are padded into rows of their own, so that none attends to another."""
        assert self.attention is not None
        if context.sizes is None or len(context.sizes) == 1 or self.attention.reads_graph:
            return self.attention(queries, keys, values, context)
        if not torch.compiler.is_compiling() and (len(values), values.shape[2]) != (1, sum(context.sizes)):
            raise InputError(
                f"context.sizes needs a batch of one with {sum(context.sizes)} tokens, "
                f"not of {len(values)} with {values.shape[2]}"
            )
        longest = max(context.sizes)
        mask = real_rows(context.sizes, longest, values.device)
        places = mask.flatten().nonzero_static(size=values.shape[2])[:, 0]
        if context.mask is not None:
            mask = mask.flatten().index_copy(0, places, context.mask[0]).view_as(mask)

        def padded(part: Heads) -> Heads:
            rows = part.new_zeros(mask.numel(), self.heads, part.shape[3])
            rows = rows.index_copy(0, places, part[0].transpose(0, 1))
            return rows.view(-1, longest, self.heads, part.shape[3]).transpose(1, 2)

        mixed = self.attention(*map(padded, (queries, keys, values)), replace(context, mask=mask, sizes=None))
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, places).transpose(0, 1)[None]

    def _merge(self, mixed: Heads) -> Tensor:
        return self.project_out(rearrange(mixed, "b h n d -> b n (h d)"))


def _make_attention(
    kind: type[Attention], head_dim: int, shared: Mapping[str, int], given: AttentionOptions
) -> Attention:
    """A kind takes the `shared` arguments that it names. Its other options are `given`, or left out."""
    own = [name for name in kind.options if name not in shared]
    for name in given:
        if name not in own:
            raise InputError(
                f"attention_options has {name!r}, but {kind.__name__} takes {', '.join(own) or 'none'}"
            )
    return kind(head_dim, **{name: shared[name] for name in kind.options if name in shared}, **given)
