"""The gated mean of the messages that reach each node: the core of GatedGCN."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcloud.errors import InputError
from pcloud.ops.edges import Edges
from pcloud.ops.kernels import gated as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import spans, thread_map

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
    count = len(edges.starts) - 1
    channels = edges.features.shape[1]
    if nodes.ndim != 3 or nodes.shape[:2] != (count, 3):
        raise InputError(f"the edges are of {count} nodes, but their terms are {tuple(nodes.shape)}")
    if weights.shape != (2, channels, nodes.shape[2]):
        raise InputError(f"the edges have {channels} features, but their weights are {tuple(weights.shape)}")
    if not _in_range(edges, count):
        raise InputError("the edges name nodes or rows that do not exist; make them with Edges.from_list")
    precision = torch.promote_types(nodes.dtype, torch.float32)
    edges = edges._replace(features=edges.features.to(precision), weights=edges.weights.to(precision))
    fits = nodes.is_cpu and precision == torch.float32 and nodes.shape[2] % LANES == 0
    method = _Fused.apply if fits and not any(part.requires_grad for part in edges) else _gathered
    with torch.autocast(nodes.device.type, enabled=False):
        return method(nodes.to(precision), edges, weights.to(precision)).to(nodes.dtype)


def _in_range(edges: Edges, count: int) -> bool:
    """The kernel does not check its indices. Other devices do, and are not made to wait here."""
    starts, sources, features, weights = edges
    if not len(sources) == len(features) == len(weights):
        return False
    bounded = ((starts, len(sources) + 1), (sources, count))
    return not sources.is_cpu or all(
        0 <= part.min() <= part.max() < end for part, end in bounded if len(part)
    )


def _gathered(nodes: Tensor, edges: Edges, weights: Tensor) -> Tensor:
    own, other, values = nodes.unbind(1)
    gates = own[edges.targets] + other[edges.sources] + edges.features @ weights[0]
    gates = gates.sigmoid() * edges.weights[:, None]
    messages = values[edges.sources] + edges.features @ weights[1]
    zeros = torch.zeros_like(own)
    return zeros.index_add(0, edges.targets, gates * messages) / (
        zeros.index_add(0, edges.targets, gates) + FLOOR
    )


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, nodes: Tensor, edges: Edges, weights: Tensor) -> Tensor:
        nodes = nodes.contiguous()
        weights = weights.contiguous()
        context.edges = tuple(part.contiguous().numpy() for part in edges)
        out, totals = (nodes.new_empty(len(nodes), nodes.shape[2]) for _ in range(2))
        inputs = nodes.detach().numpy(), weights.detach().numpy(), context.edges, FLOOR
        thread_map(
            lambda rows: kernel.forward(*inputs, rows.start, rows.stop, out.numpy(), totals.numpy()),
            spans(len(nodes), 1024),
        )
        context.save_for_backward(nodes, weights, out, totals)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor]:
        nodes, weights, out, totals = (part.detach() for part in context.saved_tensors)
        by_nodes = torch.zeros_like(nodes)
        by_weights = torch.zeros_like(weights)
        by_sum = (gradient / totals).contiguous()
        inputs = nodes.numpy(), weights.numpy(), context.edges, out.numpy(), by_sum.numpy()
        thread_map(
            lambda chunk: kernel.backward(*inputs, chunk, by_nodes.numpy(), by_weights.numpy()),
            range(nodes.shape[2] // LANES),
        )
        return by_nodes, None, by_weights
