"""Linear attention under a mask of graph random features (arXiv 2410.03462)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcloud.errors import InputError
from pcloud.ops.device.walks import Product
from pcloud.ops.grf_mask import Pattern
from pcloud.ops.kernels import grf as kernel
from pcloud.ops.kernels.rows import as_rows
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.top_keys import check_heads, working_precision
from pcloud.ops.walks import NEGATIVE, HostWalks, Walks

FLOOR = 1e-20  # a denominator this small counts as zero; its inverse is still far from overflow


def grf_attention(
    q: Float[Tensor, "batch heads nodes features"],
    k: Float[Tensor, "batch heads nodes features"],
    v: Float[Tensor, "batch heads nodes channels"],
    walks: Walks,
    f: Float[Tensor, "*heads steps"] | Sequence[float],
) -> Float[Tensor, "batch heads nodes channels"]:
    """`sum_j M_ij (q_i . k_j) v_j / sum_j M_ij (q_i . k_j)`, where M is `walks.mask(f)`.

    `q`, `k` and `f` are not negative. `f` is (max_length + 1,), or (H, max_length + 1) for one per head,
    and gets a gradient. The walks of a single graph serve every item of the batch.

    Sums are in float32 or float64, under autocast too; the result has the type of `v`. A query whose
    denominator is zero gets zero and passes no gradient. So does padding, which may hold anything.
    Memory is linear in the entries of the mask. There are no second derivatives.

    Raises:
        InputError: the shapes do not fit each other or the walks, or, on a CPU, an input is negative.
    """
    _check(q, k, v, walks)
    precision = working_precision(q, k, v)
    batch, heads = q.shape[:2]
    f = torch.as_tensor(f, dtype=precision, device=walks.device)
    if f.ndim == 2 and len(f) not in (1, heads):
        raise InputError(f"f has {len(f)} rows, but there are {heads} heads")
    with torch.autocast(q.device.type, enabled=False):
        mask = walks.pattern.values(*walks.coefficients(f))
        parts = [part.to(precision) for part in (q, k, v)]
        attend: Callable[..., Tensor] = (
            _Fused.apply if q.is_cpu and isinstance(walks, HostWalks) else attend_by_gathering
        )
        if batch == len(walks.counts):
            return attend(*parts, mask, walks.pattern).to(v.dtype)
        as_heads = (part.flatten(0, 1)[None] for part in parts)
        mask = mask if len(mask) == 1 else mask.repeat(batch, 1)
        return attend(*as_heads, mask, walks.pattern).reshape(v.shape).to(v.dtype)


def _check(q: Tensor, k: Tensor, v: Tensor, walks: Walks) -> None:
    for name, part in {"q": q, "k": k, "v": v}.items():
        check_heads(name, part)
    if q.shape != k.shape or v.shape[:3] != k.shape[:3] or 0 in (q.numel(), v.numel()):
        shapes = f"q {tuple(q.shape)}, k {tuple(k.shape)} and v {tuple(v.shape)}"
        raise InputError(f"{shapes} must agree in all but the width of v, and not be empty")
    if not q.device == k.device == v.device:
        raise InputError(f"q, k and v must be on one device, not {q.device}, {k.device} and {v.device}")
    if not isinstance(walks, Walks):
        raise InputError(f"walks must come from sample_walks, not {type(walks).__name__}")
    if q.shape[2] != walks.shape[-1] or len(walks.counts) not in (1, len(q)):
        raise InputError(f"the walks are of {walks.shape} nodes, which does not fit q {tuple(q.shape)}")
    for name, part in {"q": q.detach(), "k": k.detach()}.items():
        if part.is_cpu and not part.amin() >= NEGATIVE:  # other devices are not made to wait
            real = torch.arange(q.shape[2]) < torch.tensor(walks.counts)[:, None, None]
            if ((part < NEGATIVE).any(-1) & real).any():
                raise InputError(f"{name} must hold features that are not negative, such as {name}.relu()")


def attend_by_gathering(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, pattern: Pattern | Product) -> Tensor:
    """`grf_attention` of checked tensors and the mask's values on any device."""
    pairs, rows, nodes = pattern.pairs(q.device)
    queries, keys, values = (rearrange(part, "b h n d -> h (b n) d") for part in (q, k, v))
    shares = mask.to(q.device) * pairs.dots(queries[:, rows], keys)
    totals = pairs.totals(shares, keys.shape[1])
    mixed = (pairs.sums(shares, values) / totals.clamp(min=FLOOR)).masked_fill(totals <= FLOOR, 0)[:, nodes]
    return rearrange(mixed, "h (b n) d -> b h n d", b=len(q))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, pattern: Pattern) -> Tensor:
        q = q.contiguous()
        k = k.contiguous()
        v = v.contiguous()
        context.pattern = pattern
        out = torch.empty_like(v)
        context.save_for_backward(q, k, v, mask)
        rest = mask.detach().numpy(), _rows(q, k, v), FLOOR, *_rows(out)
        _run(kernel.forward, (pattern.starts, pattern.columns), pattern, q, *rest)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, mask = context.saved_tensors
        pattern = context.pattern
        by_out = gradient.contiguous()
        by_q, by_k, by_v = map(torch.empty_like, (q, k, v))
        by_mask = mask.new_empty(q.shape[1], mask.shape[1])
        notes = mask.new_empty(*by_mask.shape, 2).numpy()
        rest = mask.detach().numpy(), _rows(q, k, v, by_out), FLOOR, (*_rows(by_q), by_mask.numpy(), notes)
        _run(kernel.backward_rows, (pattern.starts, pattern.columns), pattern, q, *rest)
        _run(
            kernel.backward_columns, pattern.transpose, pattern, q, notes, _rows(q, by_out), _rows(by_k, by_v)
        )
        return by_q, by_k, by_v, by_mask.sum_to_size(mask.shape), None


def _run(
    function: Callable[..., None], lists: kernel.Arrays, pattern: Pattern, q: Tensor, *rest: Any
) -> None:
    layout = pattern.rows, q.shape[2], q.shape[1]
    thread_map(
        lambda span: function(lists, layout, *rest, span.start, span.stop),
        spans(len(pattern.rows), 1 + 2048 // q.shape[1]),
    )


def _rows(*parts: Tensor) -> kernel.Arrays:
    return tuple(as_rows(part.detach().numpy()) for part in parts)
