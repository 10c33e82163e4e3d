"""Run layers over very many rows without leaving the processor's cache."""

from collections.abc import Callable

import torch
from torch import Tensor

CHUNK = 2048  # rows for each thread


def by_rows(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """`function(*inputs)`, which treats each row alone. Prediction on a CPU takes a few rows at a time."""
    if torch.is_grad_enabled() or torch.compiler.is_compiling() or not inputs[0].is_cpu:
        return function(*inputs)
    count = len(inputs[0])
    size = CHUNK * torch.get_num_threads()
    if count <= size:
        return function(*inputs)
    out = None
    for first in range(0, count, size):
        part = function(*(values[first : first + size] for values in inputs))
        out = part.new_empty(count, *part.shape[1:]) if out is None else out
        out[first : first + size] = part
    assert out is not None
    return out
