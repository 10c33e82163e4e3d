"""What the conversions share: number types, colour ranges, and the check on rounding."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcloud.errors import InputError

ROUNDING = 1e-5  # how far rounding may move a value, as a share of the values' range


def as_numbers(values: ArrayLike) -> np.ndarray | None:
    """A packed copy in native byte order, or None for text and other values that no tensor holds."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        return None
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def from_tensor(tensor: Any) -> np.ndarray:
    """A copy of a torch tensor on any device."""
    tensor = tensor.detach().cpu()
    narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
    return (tensor.float() if narrow else tensor).numpy().copy()


def unit_colors(colors: np.ndarray) -> np.ndarray:
    """Colours in 0..1, from those or from 8-bit or 16-bit whole numbers."""
    if colors.dtype.kind == "f":
        return colors
    return colors / (65535 if colors.dtype == np.uint16 else 255)


def as_origin(origin: ArrayLike | None) -> np.ndarray:
    """(3,) float64; zeros by default."""
    point = np.zeros(3) if origin is None else np.array(origin, np.float64).ravel()
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(f"origin must be three finite numbers, not {origin!r}")
    return point


def positions(points: np.ndarray, origin: np.ndarray, dtype: Any) -> Any:
    """A torch tensor of `points - origin`."""
    remedy = "pass an origin= near the points, or dtype=torch.float64"
    return rounded(points - origin, dtype, "points", remedy)


def rounded(values: np.ndarray, dtype: Any, name: str, remedy: str) -> Any:
    """(N, C) values as a torch tensor of `dtype`, which is float32 by default.

    Raises:
        InputError: rounding would blur them, as float32 blurs map coordinates to half a metre.
    """
    import torch

    if dtype not in (None, torch.float32, torch.float64):
        raise InputError(f"dtype must be torch.float32 or torch.float64, not {dtype!r}")
    exact = np.array(values, np.float64, order="C")
    tensor = torch.from_numpy(exact).to(dtype or torch.float32)
    if (finite := np.isfinite(exact).all(axis=1)).any():
        error = np.abs(tensor.numpy()[finite] - exact[finite]).max()
        if error > ROUNDING * (np.ptp(exact[finite], axis=0).max() or 1.0):
            raise InputError(f"float32 would change the {name} by up to {error:.2g}; {remedy}")
    return tensor


def warn_left_out(names: list[str], reason: str) -> None:
    """Tell the caller of a conversion what it could not keep."""
    if names:
        warnings.warn(f"left out {', '.join(names)}: {reason}", stacklevel=3)
