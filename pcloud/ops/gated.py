"""The gated mean of the messages that reach each node: the core of GatedGCN."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from pcloud.errors import InputError
from pcloud.ops.edges import Edges
from pcloud.ops.kernels import gated as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import differentiable, is_traced, last_derivative, operator

FLOOR = 1e-3  # added to the sum of the gates, so that a node without edges gets zero


def gated_mean(
    nodes: Float[Tensor, "n 3 width"], edges: Edges, weights: Float[Tensor, "2 channels width"]
) -> Float[Tensor, "n width"]:
    """`sum_j g_ij m_ij / sum_j g_ij` over the edges j -> i, for each channel.

    With `a, b, v = nodes.unbind(1)`, and an edge of features e and weight w, the gate is
    `g_ij = w sigmoid(a_i + b_j + e @ weights[0])` and the message is `m_ij = v_j + e @ weights[1]`.

    On a CPU it is one fused kernel that stores nothing per edge, if `width` is a multiple of 16,
    the input is not float64, and the edges need no gradient. Sums are in at least float32.
    """
    count = edges.starts.shape[0] - 1
    channels = edges.features.shape[1]
    if nodes.ndim != 3 or nodes.shape[:2] != (count, 3):
        raise InputError(f"the edges are of {count} nodes, but their terms are {tuple(nodes.shape)}")
    if weights.shape != (2, channels, nodes.shape[2]):
        raise InputError(f"the edges have {channels} features, but their weights are {tuple(weights.shape)}")
    precision = torch.promote_types(nodes.dtype, torch.float32)
    edges = Edges(edges.starts, edges.sources, edges.features.to(precision), edges.weights.to(precision))
    fits = nodes.is_cpu and precision == torch.float32 and nodes.shape[2] % LANES == 0
    with torch.autocast(nodes.device.type, enabled=False):
        if fits and not (edges.features.requires_grad or edges.weights.requires_grad):
            return _fused(nodes.to(precision), weights.to(precision), list(edges))[0].to(nodes.dtype)
        if not is_traced():
            _check_range(edges, count)
        return _gathered(nodes.to(precision), edges, weights.to(precision)).to(nodes.dtype)


def _check_range(edges: Sequence[Tensor], count: int) -> None:
    """The kernel does not check its indices. Other devices do, and are not made to wait here."""
    starts, sources, features, weights = edges
    bounded = ((starts, len(sources) + 1), (sources, count))
    fit = len(sources) == len(features) == len(weights) and len(starts) == count + 1
    if not fit or (
        sources.is_cpu and not all(0 <= part.min() <= part.max() < end for part, end in bounded if len(part))
    ):
        raise InputError("the edges name nodes or rows that do not exist; make them with Edges.from_list")


def _gathered(nodes: Tensor, edges: Edges, weights: Tensor) -> Tensor:
    own, other, values = nodes.unbind(1)
    gates = own[edges.targets] + other[edges.sources] + edges.features @ weights[0]
    gates = gates.sigmoid() * edges.weights[:, None]
    messages = values[edges.sources] + edges.features @ weights[1]
    zeros = torch.zeros_like(own)
    return zeros.index_add(0, edges.targets, gates * messages) / (
        zeros.index_add(0, edges.targets, gates) + FLOOR
    )


def _results(nodes: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    shape = nodes.shape[0], nodes.shape[2]
    return nodes.new_empty(shape), nodes.new_empty(shape)


@operator(_results)
def _gated_mean(nodes: Tensor, weights: Tensor, edges: list[Tensor]) -> tuple[Tensor, Tensor]:
    _check_range(edges, len(nodes))
    out, totals = _results(nodes)
    inputs = *_arrays(nodes, weights), _arrays(*edges), FLOOR
    results = _arrays(out, totals)
    thread_map(lambda rows: kernel.forward(*inputs, rows.start, rows.stop, *results), spans(len(nodes), 1024))
    return out, totals


def _gradients(gradient: Tensor, nodes: Tensor, weights: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return nodes.new_zeros(nodes.shape), weights.new_zeros(weights.shape)


@operator(_gradients)
def _gated_mean_backward(
    gradient: Tensor, nodes: Tensor, weights: Tensor, edges: list[Tensor], out: Tensor, totals: Tensor
) -> tuple[Tensor, Tensor]:
    by_inputs = _gradients(gradient, nodes, weights)
    inputs = *_arrays(nodes, weights), _arrays(*edges), *_arrays(out, gradient / totals)
    results = _arrays(*by_inputs)
    thread_map(lambda chunk: kernel.backward(*inputs, chunk, *results), range(nodes.shape[2] // LANES))
    return by_inputs


_fused = differentiable(_gated_mean, lambda *known: known, last_derivative(_gated_mean_backward))


def _arrays(*parts: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(part.detach().contiguous().numpy() for part in parts)
