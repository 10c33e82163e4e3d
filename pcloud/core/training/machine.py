"""What makes training fast on the machine at hand."""

import ctypes
import platform
from functools import cache

import torch

# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4


@cache
def fast_bfloat16(device: str) -> bool:
    """Whether "cpu" or "cuda" multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Ask glibc to reuse large blocks instead of handing them back after every step.

    Otherwise each step faults its activations in page by page, which takes a quarter of its time.
    This holds for the whole process, so only a command calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(M_MMAP_MAX, 0)
