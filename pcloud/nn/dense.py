"""Predict with small MLPs over very many rows in one pass, where torch would take one for each layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pcloud.nn.rows import by_rows
from pcloud.ops.kernels import dense as kernel
from pcloud.ops.kernels.threads import spans, thread_map

FEWEST_ROWS = 4096  # below these, laying the weights out costs more than it saves
WIDEST = 128  # beyond this, the weights leave the first cache, and torch's products are the faster
WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def dense(layers: Sequence[nn.Module], *inputs: Tensor, residual: Tensor | None = None) -> Tensor:
    """`residual + layers(inputs side by side)`, for (rows, channels) tensors.

    `layers` are a `Linear`, or two with a `ReLU` between, perhaps after a `LayerNorm`.
    """
    if not fuses(layers, inputs[0]):
        out = by_rows(lambda *parts: plain(layers, *parts), *inputs)
        return out if residual is None else residual + out
    return fused(layers, *inputs, residual=residual)


def fuses(layers: Sequence[nn.Module], rows: Tensor) -> bool:
    """Whether the kernel would serve. It has no gradient, and calls no hooks."""
    return (
        WIDE_VECTORS
        and rows.is_cpu
        and rows.dtype == torch.float32
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
        and len(rows) >= FEWEST_ROWS
        and all(max(layer.weight.shape) <= WIDEST for layer in layers if isinstance(layer, nn.Linear))
    )


def plain(layers: Sequence[nn.Module], *inputs: Tensor) -> Tensor:
    """The twin of `fused`."""
    out = torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0]
    for layer in layers:
        out = layer(out)
    return out


def fused(layers: Sequence[nn.Module], *inputs: Tensor, residual: Tensor | None = None) -> Tensor:
    """`dense` of float32 on a CPU, without a gradient."""
    linears = [layer for layer in layers if isinstance(layer, nn.Linear)]
    norm = layers[0] if isinstance(layers[0], nn.LayerNorm) else None
    laid_out = tuple(_laid_out(layer, None if place else norm) for place, layer in enumerate(linears))
    parts = tuple(part.detach().contiguous().numpy() for part in inputs)
    out = inputs[0].new_empty(len(inputs[0]), linears[-1].out_features)
    before = (out[:0] if residual is None else residual.detach().contiguous()).numpy()
    arguments = parts, 0.0 if norm is None else norm.eps, laid_out, before, out.numpy()
    thread_map(lambda span: kernel.forward(*arguments, span.start, span.stop), spans(len(out), 2048))
    return out


def _laid_out(layer: nn.Linear, norm: nn.LayerNorm | None) -> tuple[np.ndarray, np.ndarray]:
    """A norm's scales and shifts go into the layer after it."""
    weights = layer.weight.detach().T
    bias = weights.new_zeros(weights.shape[1]) if layer.bias is None else layer.bias.detach()
    if norm is not None:
        weights, bias = weights * norm.weight.detach()[:, None], bias + norm.bias.detach() @ weights
    spare = 0, -len(bias) % kernel.COLUMNS
    return pad(weights, spare).clone(memory_format=torch.contiguous_format).numpy(), pad(bias, spare).numpy()
