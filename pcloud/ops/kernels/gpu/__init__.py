"""Triton kernels. They are imported on first use, because only torch's CUDA builds bring Triton."""

from importlib.util import find_spec

from torch import Tensor

INSTALLED = find_spec("triton") is not None


def serves(tensor: Tensor) -> bool:
    """Whether these kernels can run where `tensor` is."""
    return tensor.is_cuda and INSTALLED
