"""Room for the large results of kernels."""

import math

import numpy as np
import torch
from torch import Tensor

from pcloud.ops.kernels.rows import CACHE_LINE

LARGE = 2**25  # bytes from which glibc maps fresh pages at every allocation


def empty(like: Tensor, *shape: int) -> Tensor:
    """`like.new_empty(shape)` on the CPU. NumPy asks Linux for huge pages, so they fault far less often."""
    size = math.prod(shape) * like.itemsize
    if size < LARGE:
        return like.new_empty(shape)
    room = np.empty(size + CACHE_LINE, np.uint8)
    first = -room.ctypes.data % CACHE_LINE
    return torch.from_numpy(room[first : first + size].view(like.detach()[:0].numpy().dtype).reshape(shape))
