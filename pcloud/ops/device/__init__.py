"""Neighbours, walks, windows and spectra in torch, for tensors on an accelerator.

They give what the Numba kernels give. The host reads only sizes and other single numbers.
"""

from functools import cache

import torch
from torch import Tensor


def serves(tensor: Tensor) -> bool:
    """Whether `tensor` is on an accelerator with float64, which Apple's lacks."""
    return not tensor.is_cpu and _has_float64(tensor.device)


def in_float64(tensor: Tensor) -> Tensor:
    """On its own device if that has the type, and else on the host."""
    return (tensor if serves(tensor) else tensor.cpu()).double()


@cache
def _has_float64(device: torch.device) -> bool:
    try:
        torch.zeros(1, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError):
        return False
    return True
