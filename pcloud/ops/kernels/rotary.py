"""Turn pairs of bfloat16 channels, each pair held in one 32-bit word.

What makes it fast: one vectorised pass unpacks, takes a polynomial sine and cosine, turns and
rounds, where torch needs six passes. The polynomials are good to 1e-4; bfloat16 keeps 4e-3.
"""

import numpy as np
from numpy import float32 as f32
from numpy import uint32 as u32

from pcloud.ops.kernels.compiling import njit


@njit(cache=True, nogil=True, inline="always")
def _unpack(word: int) -> tuple[f32, f32]:
    return u32(word << 16).view(f32), u32(word & 0xFFFF0000).view(f32)


@njit(cache=True, nogil=True, inline="always")
def _round(value: f32) -> u32:
    """The bits of the nearest bfloat16, ties to even."""
    bits = f32(value).view(u32)
    return u32(u32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16) if value == value else u32(0x7FC0)


@njit(cache=True, nogil=True, fastmath={"contract"})
def turn(words: np.ndarray, angles: np.ndarray, direction: float, out: np.ndarray) -> None:
    """Turn each pair by `direction` (1 or -1) times its angle."""
    for i in range(len(words)):
        half = f32(direction / 2) * angles[i]
        half -= np.rint(half * f32(1 / np.pi)) * f32(np.pi)
        h2 = half * half
        s = half * (
            f32(1) + h2 * (f32(-1 / 6) + h2 * (f32(1 / 120) + h2 * (f32(-1 / 5040) + h2 * f32(1 / 362880))))
        )
        c = f32(1) + h2 * (f32(-1 / 2) + h2 * (f32(1 / 24) + h2 * (f32(-1 / 720) + h2 * f32(1 / 40320))))
        sin = f32(2) * s * c
        cos = f32(1) - f32(2) * s * s
        x, y = _unpack(words[i])
        out[i] = _round(x * cos - y * sin) | (_round(x * sin + y * cos) << 16)


@njit(cache=True, nogil=True, fastmath={"contract"})
def angle_gradient(turned: np.ndarray, gradients: np.ndarray, out: np.ndarray) -> None:
    """The cross product of each turned pair with its gradient."""
    for i in range(len(turned)):
        x, y = _unpack(turned[i])
        dx, dy = _unpack(gradients[i])
        out[i] = x * dy - y * dx
