"""The CPU's operator for GRF attention: fused over the mask's entries, and by hub where they crowd."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pcloud.errors import InputError
from pcloud.ops.grf_mask import Pattern, Phi
from pcloud.ops.kernels import grf as kernel
from pcloud.ops.kernels import hubs
from pcloud.ops.kernels.grf_mask import weigh_backward
from pcloud.ops.kernels.memory import empty
from pcloud.ops.kernels.rows import as_rows
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import differentiable, last_derivative, operator

FLOOR = 1e-20  # a denominator this small counts as zero; its inverse is still far from overflow


@operator(lambda q, k, v, *_: v.new_empty(v.shape))
def _grf_attention(
    q: Tensor, k: Tensor, v: Tensor, of_queries: Tensor, of_keys: Tensor, walks: list[Tensor]
) -> Tensor:
    if len(walks[0]) != len(q) * q.shape[2]:
        raise InputError(f"the walks are of {len(walks[0])} nodes, which does not fit q {tuple(q.shape)}")
    q, k, v = (part.detach().contiguous() for part in (q, k, v))
    pattern = Pattern.of(walks)
    phis = pattern.phi(of_queries, of_keys)
    out = empty(v, *v.shape)
    totals = v.new_empty(0)
    if pattern.crowds:
        sums, _ = _through_crowds(pattern, phis, q, k, pad(v, (0, 1), value=1.0))
        out.copy_(sums[..., :-1])
        totals = sums[..., -1].contiguous().view(-1)
    rest = pattern.values(phis), _rows(q, k, v), FLOOR, totals.numpy(), *_rows(out)
    _run(kernel.forward, (pattern.starts, pattern.columns), pattern, q, *rest)
    return out


def _gradients(gradient: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
    return tuple(part.new_empty(part.shape) for part in inputs[:5])


@operator(_gradients)
def _grf_attention_backward(
    gradient: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    of_queries: Tensor,
    of_keys: Tensor,
    walks: list[Tensor],
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    by_out, q, k, v = (part.detach().contiguous() for part in (gradient, q, k, v))
    by_q, by_k, by_v, *by_f = _gradients(gradient, q, k, v, of_queries, of_keys)
    pattern = Pattern.of(walks)
    phis = pattern.phi(of_queries, of_keys)
    mask = pattern.values(phis)
    totals = v.new_empty(0, 2)
    if pattern.crowds:
        with_ones = pad(v, (0, 1), value=1.0)
        sums, _ = _through_crowds(pattern, phis, q, k, with_ones)
        totals = torch.stack([sums[..., -1], (by_out * sums[..., :-1]).sum(-1)], -1)

    by_mask = np.empty((q.shape[1], mask.shape[1]), mask.dtype)
    notes = np.empty((*by_mask.shape, 2), mask.dtype)
    rest = mask, _rows(q, k, v, by_out), FLOOR, totals.view(-1, 2).numpy(), (*_rows(by_q), by_mask, notes)
    _run(kernel.backward_rows, (pattern.starts, pattern.columns), pattern, q, *rest)
    _run(kernel.backward_columns, pattern.transpose, pattern, q, notes, _rows(q, by_out), _rows(by_k, by_v))
    by_mask = by_mask if len(by_mask) == len(phis) else by_mask.sum(0, keepdims=True)
    by_phis = list(map(pattern.values_backward, phis, by_mask))

    if pattern.crowds:
        inverse, mean = totals.split(1, -1)
        by_sums = inverse * torch.cat([by_out, -mean], -1)
        more_q, by_ours = _through_crowds(pattern, phis, by_sums, with_ones, k, probe=q)
        more_k, by_theirs = _through_crowds(pattern, phis, with_ones, by_sums, q, probe=k, side=1)
        by_q += more_q
        by_k += more_k
        by_v += _through_crowds(pattern, phis, k, q, by_sums, side=1)[0][..., :-1]
        for side, by_heads in enumerate((by_ours, by_theirs)):
            for head, by_values in enumerate(by_heads):
                by_phis[head % len(phis)][side][pattern.crowds[side].entries] += by_values
    for side, out in enumerate(by_f):
        out.numpy()[:] = [weigh_backward(pattern.sides[side].loads, by_phi[side]) for by_phi in by_phis]
    return by_q, by_k, by_v, by_f[0], by_f[1]


attend_fused = differentiable(
    _grf_attention, lambda *known: known[:-1], last_derivative(_grf_attention_backward)
)


def _through_crowds(
    pattern: Pattern, phis: list[Phi], *qkv: Tensor, probe: Tensor | None = None, side: int = 0
) -> tuple[Tensor, list[np.ndarray]]:
    """`hubs.mix` in every head, with the queries as its readers, or with `side=1` the keys."""
    crowds = pattern.crowds
    assert crowds
    out = torch.zeros_like(qkv[2])
    inputs = tuple(part.numpy() for part in (*qkv, qkv[2] if probe is None else probe))

    def mix(head: int) -> np.ndarray:
        phi = phis[head % len(phis)]
        readers, writers = (crowds[own].weighed(phi[own]) for own in (side, 1 - side))
        return hubs.mix(readers, writers, inputs, head, out.numpy())

    return out, thread_map(mix, range(out.shape[1]))


def _run(
    function: Callable[..., None], lists: kernel.Arrays, pattern: Pattern, q: Tensor, *rest: Any
) -> None:
    layout = pattern.rows, q.shape[2], q.shape[1]
    thread_map(
        lambda span: function(lists, layout, *rest, span.start, span.stop),
        spans(len(pattern.rows), 1 + 2048 // q.shape[1]),
    )


def _rows(*parts: Tensor) -> kernel.Arrays:
    return tuple(as_rows(part.numpy()) for part in parts)
