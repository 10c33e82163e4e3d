"""Predict with small MLPs over very many rows in one pass, where torch would take one for each layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pcloud.nn.rows import by_rows
from pcloud.ops.kernels import dense as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.memory import empty
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import is_traced

FEWEST_ROWS = 4096  # below these, laying the weights out costs more than it saves
WIDEST = 128  # beyond this, the weights leave the first cache, and torch's products are the faster
WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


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
        and not is_traced()
        and rows.is_cpu
        and rows.dtype == torch.float32
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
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
    width = len(layers[-1].get_parameter("weight"))
    if residual is not None and width % kernel.COLUMNS:
        return residual + fused(layers, *inputs)
    return fused_parts(layers, [width], *inputs, residual=residual)[0]


def fused_parts(
    layers: Sequence[nn.Module], widths: Sequence[int], *inputs: Tensor, residual: Tensor | None = None
) -> list[Tensor]:
    """`fused(...).split(widths, 1)`, each part contiguous. A residual needs one part of whole blocks."""
    count = len(inputs[0])
    if count < kernel.ROWS or any(width % LANES for width in widths[:-1]):
        out = plain(layers, *inputs).detach()
        return list((out if residual is None else out + residual).split(list(widths), 1))
    *hidden, last = (layer for layer in layers if isinstance(layer, nn.Linear))
    norm = layers[0] if isinstance(layers[0], nn.LayerNorm) else None
    if norm is not None and len(inputs) > 1:
        inputs = (torch.cat(inputs, 1),)
    laid_out = [
        _laid_out(layer, norm, layer.in_features, [_padded(layer.out_features)], 0) for layer in hidden
    ]
    padded = [*widths[:-1], _padded(sum(widths)) - sum(widths[:-1])]
    read = _padded(last.in_features) if hidden else last.in_features
    laid_out.append(_laid_out(last, None if hidden else norm, read, padded, count))
    out = empty(inputs[0], count * sum(padded))
    before = (out[:0] if residual is None else residual.detach()).contiguous().view(-1).numpy()
    parts = tuple(part.detach().contiguous().numpy() for part in inputs)
    arguments = parts, 0.0 if norm is None else norm.eps, tuple(laid_out), before, out.numpy()
    thread_map(lambda span: kernel.forward(*arguments, span.start, span.stop), spans(count, 2048))
    found = out.split([count * width for width in padded])
    return [part.view(count, -1)[:, :width] for part, width in zip(found, widths, strict=True)]


def _padded(width: int) -> int:
    return width + -width % kernel.COLUMNS


def _laid_out(
    layer: nn.Linear, norm: nn.LayerNorm | None, inputs: int, widths: Sequence[int], rows: int
) -> kernel.Arrays:
    """For parts of so many rows, one after another. All of a norm but its division goes into the weights."""
    weights = layer.weight.detach().numpy()
    bias = np.zeros(sum(widths), np.float32)
    bias[: len(weights)] = 0 if layer.bias is None else layer.bias.detach().numpy()
    if norm is not None:
        bias[: len(weights)] += (weights * norm.bias.detach().numpy()).sum(1)
        weights = weights * norm.weight.detach().numpy()
        weights -= weights.mean(1, keepdims=True)
    padded = np.zeros((len(bias), inputs), np.float32)
    padded[: len(weights), : layer.in_features] = weights
    blocks = torch.empty(padded.size, dtype=torch.float32).numpy()  # which torch aligns to cache lines
    blocks.reshape(-1, inputs, kernel.COLUMNS)[:] = padded.reshape(-1, kernel.COLUMNS, inputs).swapaxes(1, 2)
    steps = [width // LANES for width in widths]
    places = [
        (rows * sum(steps[:part]) + vector, step) for part, step in enumerate(steps) for vector in range(step)
    ]
    return blocks, bias, np.array(places)
