"""Softmax attention limited to a number of hops on a graph (arXiv 2505.02130)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from pcloud.errors import InputError
from pcloud.ops.batch import real_rows
from pcloud.ops.hops import HopWindows
from pcloud.ops.kernels import window as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.pairs import Pairs
from pcloud.ops.top_keys import check_heads, working_precision

ROWS = 1024  # fewer, over all heads, are not worth another thread


def window_attention(
    q: Float[Tensor, "batch heads nodes width"],
    k: Float[Tensor, "batch heads nodes width"],
    v: Float[Tensor, "batch heads nodes channels"],
    windows: HopWindows,
    *,
    scale: float | None = None,
) -> Float[Tensor, "batch heads nodes channels"]:
    """`softmax(scale * q k^T) v` over each node's window. A node without edges gets its own value.

    A batch of graphs is either padded, one to a row, or has its nodes one after another in a single row.
    Padding gets zero, and may hold anything. The windows of a single graph serve every row.

    `scale` is `width ** -0.5` by default. Sums are in float32 or float64; the result has the type of `v`.
    A CPU stores nothing for a pair of nodes, and gives no second derivatives.

    Raises:
        InputError: the shapes do not fit each other or the windows, or `scale` is not positive.
    """
    _check(q, k, v, windows)
    scale = q.shape[-1] ** -0.5 if scale is None else float(scale)
    if not 0 < scale < math.inf:
        raise InputError(f"scale must be positive and finite, not {scale}")
    precision = working_precision(q, k, v)
    batch, heads, rows, channels = v.shape
    attend: Callable[..., Tensor] = (
        _attend_fused if q.is_cpu and windows.starts.is_cpu else attend_by_gathering
    )
    with torch.autocast(q.device.type, enabled=False):
        parts = q.to(precision) * scale, k.to(precision), v.to(precision)
        if rows == sum(windows.counts):
            return attend(*(part.flatten(0, 1) for part in parts), windows).reshape(v.shape).to(v.dtype)
        real = real_rows(windows.counts, rows, q.device).expand(batch, rows).flatten().nonzero()[:, 0]
        packed = (part.transpose(0, 1).flatten(1, 2).index_select(1, real) for part in parts)
        mixed = attend(*(part.view(-1, sum(windows.counts), part.shape[-1]) for part in packed), windows)
        padded = mixed.new_zeros(heads, batch * rows, channels)
        padded = padded.index_copy(1, real, mixed.reshape(heads, -1, channels))
        return padded.unflatten(1, (batch, rows)).transpose(0, 1).to(v.dtype)


def _check(q: Tensor, k: Tensor, v: Tensor, windows: HopWindows) -> None:
    for name, part in {"q": q, "k": k, "v": v}.items():
        check_heads(name, part)
    if q.shape != k.shape or v.shape[:3] != k.shape[:3] or 0 in (q.numel(), v.numel()):
        raise InputError(
            f"q {tuple(q.shape)}, k {tuple(k.shape)} and v {tuple(v.shape)} must each have a row for every "
            "node and head, and q and k one width"
        )
    if len({part.device for part in (q, k, v)}) > 1:
        raise InputError(f"q is on {q.device}, k on {k.device} and v on {v.device}; move them to one device")
    if not isinstance(windows, HopWindows):
        raise InputError(f"windows must come from hop_windows, not {type(windows).__name__}")
    padded = q.shape[2] == windows.shape[-1] and len(windows.counts) in (1, len(q))
    if not padded and (len(q), q.shape[2]) != (1, sum(windows.counts)):
        raise InputError(f"the windows are of {windows.shape} nodes, which does not fit q {tuple(q.shape)}")


def attend_by_gathering(q: Tensor, k: Tensor, v: Tensor, windows: HopWindows) -> Tensor:
    """Attention of (heads, nodes, width) tensors with scaled queries on any device."""
    pairs = Pairs.of(windows.starts.to(q.device), windows.members.to(q.device))
    scores = pairs.dots(q, k)
    peaks = scores.new_full(q.shape[:2], -torch.inf)
    peaks.scatter_reduce_(1, pairs.owners.expand_as(scores), scores.detach(), "amax")
    shares = (scores - peaks[:, pairs.owners]).exp()
    return pairs.sums(shares, v) / pairs.totals(shares, v.shape[1])


def _attend_fused(q: Tensor, k: Tensor, v: Tensor, windows: HopWindows) -> Tensor:
    whole = (pad(part, (0, -part.shape[-1] % LANES)).contiguous() for part in (q, k, v))
    # A copy, so that the caller may change it in place although the backward pass reads the output.
    return _Fused.apply(*whole, windows)[..., : v.shape[-1]].clone()


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, q: Tensor, k: Tensor, v: Tensor, windows: HopWindows) -> Tensor:
        # In float32, the logarithm of a sum would be lost beside a large score.
        out = torch.empty_like(v)
        logs = v.new_empty(v.shape[:2], dtype=torch.float64)
        _run(kernel.forward, windows, _arrays(q, k, v), *_arrays(out, logs))
        context.save_for_backward(q, k, v, out, logs)
        context.windows = windows
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, out, logs = context.saved_tensors
        by_inputs = [torch.empty_like(part) for part in inputs]
        known = _arrays(gradient.contiguous(), logs, (gradient * out).sum(-1))
        _run(kernel.backward, context.windows, _arrays(*inputs), *known, _arrays(*by_inputs))
        return *by_inputs, None


def _run(function: Callable[..., None], windows: HopWindows, inputs: kernel.Arrays, *rest: Any) -> None:
    heads, nodes, _ = inputs[0].shape
    lists = _arrays(windows.starts, windows.members)
    thread_map(
        lambda span: function(lists, inputs, *rest, span.start, span.stop), spans(nodes, 1 + ROWS // heads)
    )


def _arrays(*parts: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(part.detach().numpy() for part in parts)
