"""Softmax attention limited to a number of hops on a graph (arXiv 2505.02130)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from pcloud.errors import InputError
from pcloud.ops.hops import HopWindows
from pcloud.ops.kernels import window as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import differentiable, is_traced, last_derivative, operator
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
    attend: Callable[..., Tensor] = (
        _attend_fused if q.is_cpu and windows.starts.is_cpu else attend_by_gathering
    )
    with torch.autocast(q.device.type, enabled=False):
        parts = [q.to(precision) * scale, k.to(precision), v.to(precision)]
        if not _has_padding(q, windows):
            return attend(*(part.flatten(0, 1) for part in parts), windows).reshape(v.shape).to(v.dtype)
        # Each graph's rows of every head, where a single graph has the whole batch as its heads.
        graphs, rows = windows.lengths.shape[0], q.shape[2]
        parts = [part.reshape(graphs, -1, *part.shape[2:]).transpose(0, 1).flatten(1, 2) for part in parts]
        real = (
            (torch.arange(rows, device=q.device) < windows.lengths.to(q.device)[:, None])
            .flatten()
            .nonzero()[:, 0]
        )
        mixed = attend(*(part.index_select(1, real) for part in parts), windows)
        padded = mixed.new_zeros(parts[2].shape).index_copy(1, real, mixed)
        return padded.unflatten(1, (graphs, rows)).transpose(0, 1).reshape(v.shape).to(v.dtype)


def _has_padding(q: Tensor, windows: HopWindows) -> bool:
    if q.shape[0] == 1 and windows.lengths.shape[0] > 1:
        return False
    return is_traced() or q.shape[2] != windows.starts.shape[0] - 1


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
    graphs = windows.lengths.shape[0]
    if q.shape[0] == 1 and graphs > 1:
        fits = is_traced() or q.shape[2] == sum(windows.counts)
    else:
        fits = q.shape[2] == windows.extent.shape[-2] and (graphs == 1 or graphs == q.shape[0])
    if not fits:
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
    whole = [pad(part, (0, -part.shape[-1] % LANES)).contiguous() for part in (q, k, v)]
    # A copy, so that the caller may change it in place although the backward pass reads the output.
    return _attend(*whole, windows.starts, windows.members)[0][..., : v.shape[-1]].clone()


def _results(q: Tensor, k: Tensor, v: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    """In float32, the logarithm of a sum would be lost beside a large score."""
    return v.new_empty(v.shape), v.new_empty(v.shape[:2], dtype=torch.float64)


@operator(_results)
def _window_attention(
    q: Tensor, k: Tensor, v: Tensor, starts: Tensor, members: Tensor
) -> tuple[Tensor, Tensor]:
    if len(starts) != q.shape[1] + 1:
        raise InputError(f"the windows are of {len(starts) - 1} nodes, which does not fit q's {q.shape[1]}")
    results = _results(q, k, v)
    _run(kernel.forward, _arrays(starts, members), _arrays(q, k, v), *_arrays(*results))
    return results


def _gradients(
    gradient: Tensor, q: Tensor, k: Tensor, v: Tensor, *_: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)


@operator(_gradients)
def _window_attention_backward(
    gradient: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    starts: Tensor,
    members: Tensor,
    out: Tensor,
    logs: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    by_inputs = _gradients(gradient, q, k, v)
    known = _arrays(gradient, logs, (gradient * out).sum(-1))
    _run(kernel.backward, _arrays(starts, members), _arrays(q, k, v), *known, _arrays(*by_inputs))
    return by_inputs


_attend = differentiable(_window_attention, lambda *known: known, last_derivative(_window_attention_backward))


def _run(function: Callable[..., None], lists: kernel.Arrays, inputs: kernel.Arrays, *rest: Any) -> None:
    heads, nodes, _ = inputs[0].shape
    thread_map(
        lambda span: function(lists, inputs, *rest, span.start, span.stop), spans(nodes, 1 + ROWS // heads)
    )


def _arrays(*parts: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(part.detach().contiguous().numpy() for part in parts)
