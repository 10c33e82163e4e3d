"""k-MIP attention (arXiv 2604.03815): each query attends to the keys of largest inner product."""

import math
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from pcloud.errors import InputError
from pcloud.ops.batch import Lengths
from pcloud.ops.kernels import kmip as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import differentiable, last_derivative, operator
from pcloud.ops.pairs import Pairs
from pcloud.ops.top_keys import (
    ROWS,
    check_heads,
    check_search,
    empty_top_keys,
    flat_heads,
    head_ranges,
    search,
    search_on_cpu,
    working_precision,
)


def kmip_attention(
    q: Float[Tensor, "batch heads queries width"],
    k: Float[Tensor, "batch heads keys width"],
    v: Float[Tensor, "batch heads keys channels"],
    top_k: int,
    *,
    lengths: Lengths = None,
    mask: Bool[Tensor, "batch keys"] | None = None,
    scale: float | None = None,
) -> Float[Tensor, "batch heads queries channels"]:
    """`softmax(scale * q k^T) v` over the keys that `top_keys` finds for each query.

    `scale` is `width ** -0.5` by default. Sums are in float32 or float64; the result has the type of `v`.
    Memory is linear in the number of points. The choice of keys carries no gradient.

    `lengths`, or a `mask` that is False on padding, says which keys are real; a cloud with fewer than
    `top_k` attends to all of them. Every query is answered. Padding may hold anything, NaN too: it
    reaches neither the results of real queries nor their gradients. A real query or key that is not
    finite gives NaN.

    Raises:
        InputError: the shapes do not fit, a cloud has no real key, or `scale` is not positive.
    """
    real = check_search(q, k, top_k, lengths, mask)
    check_heads("v", v)
    if v.shape[:3] != k.shape[:3]:
        raise InputError(f"k {tuple(k.shape)} and v {tuple(v.shape)} must agree in all but their widths")
    if v.device != k.device:
        raise InputError(f"k is on {k.device} but v is on {v.device}")
    scale = q.shape[-1] ** -0.5 if scale is None else float(scale)
    if not 0 < scale < math.inf:
        raise InputError(f"scale must be positive and finite, not {scale}")
    if not q.is_cpu:
        return attend_by_gathering(q, k, v, top_k, real, scale)
    precision = working_precision(q, k, v)
    return _attend(q.to(precision), k.to(precision), v.to(precision), int(top_k), real, scale)[0].to(v.dtype)


def attend_by_gathering(q: Tensor, k: Tensor, v: Tensor, top_k: int, real: Tensor, scale: float) -> Tensor:
    """`kmip_attention` of checked tensors on any device."""
    queries, keys, values = (part.to(working_precision(q, k, v)) for part in (q, k, v))
    indices, found = search(queries, keys, top_k, real)
    empty = indices < 0
    broken = found[..., :1].isnan()
    starts = k.shape[2] * torch.arange(k.shape[0] * k.shape[1], device=k.device).view(*k.shape[:2], 1, 1)
    # Empty slots repeat the best key and broken queries become zero, so that no NaN meets a zero weight.
    rows = starts + indices.where(~empty, indices[..., :1])
    pairs = Pairs.of(torch.arange(0, rows.numel() + 1, rows.shape[3], device=k.device), rows.flatten())
    queries, keys, values = (
        part.flatten(0, 2)[None] for part in (queries.masked_fill(broken, 0), keys, values)
    )
    with torch.autocast(q.device.type, enabled=False):
        weights = (
            (scale * pairs.dots(queries, keys).view(rows.shape)).masked_fill(empty, -torch.inf).softmax(-1)
        )
        mixed = pairs.sums(weights.view(1, -1), values).view(*q.shape[:3], v.shape[3])
    return mixed.masked_fill(broken, torch.nan).to(v.dtype)


def _results(q: Tensor, k: Tensor, v: Tensor, top_k: int, *_: Any) -> tuple[Tensor, ...]:
    return v.new_empty(*q.shape[:3], v.shape[3]), *empty_top_keys(q, k, top_k)


@operator(_results)
def _kmip_attention(
    q: Tensor, k: Tensor, v: Tensor, top_k: int, real: Tensor, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    indices, weights = search_on_cpu(q, k, top_k, real)
    values = _padded(v)
    out = weights.new_empty(*q.shape[:3], values.shape[-1])
    arguments = (flat_heads(indices), flat_heads(weights), values, scale, flat_heads(out))
    thread_map(
        lambda span: kernel.forward(*arguments, span.start, span.stop), spans(q.shape[:3].numel(), ROWS)
    )
    return _like(v, out), indices, weights


@operator(lambda gradient, *known: tuple(part.new_empty(part.shape) for part in known[:3]))
def _kmip_attention_backward(
    gradient: Tensor, q: Tensor, k: Tensor, v: Tensor, indices: Tensor, weights: Tensor, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    inputs = _padded(q), _padded(k), _padded(v)
    by_out = _padded(gradient)
    by_q, by_k, by_v = sums = [weights.new_zeros(*weights.shape[:2], *part.shape[1:]) for part in inputs]
    arguments = flat_heads(indices), flat_heads(weights), inputs, scale, by_out, tuple(map(flat_heads, sums))
    # One thread has a whole head, so that the sums do not depend on the number of threads.
    thread_map(lambda heads: kernel.backward(*arguments, *heads), head_ranges(by_out))
    return _like(q, by_q), _like(k, by_k), _like(v, by_v)


_attend = differentiable(
    _kmip_attention,
    lambda q, k, v, top_k, real, scale, out, indices, weights: (q, k, v, indices, weights, scale),
    last_derivative(_kmip_attention_backward),
)


def _padded(part: Tensor) -> np.ndarray:
    spare = -part.shape[-1] % LANES
    return flat_heads(pad(part, (0, spare)) if spare else part)


def _like(part: Tensor, padded: Tensor) -> Tensor:
    """Undo `_padded`. The result is never a view, which autograd would not let a caller change in place."""
    width = part.shape[-1]
    return (
        padded
        if width == padded.shape[-1]
        else padded[..., :width].clone(memory_format=torch.contiguous_format)
    )
