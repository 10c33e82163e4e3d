"""Check a cloud or a padded batch of clouds once, at the public edge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcloud.errors import InputError

Lengths = Tensor | Sequence[int] | None

LARGEST_COORDINATE = 1e150  # its square must be finite


class Clouds(NamedTuple):
    """Checked clouds on the host, and what is needed to hand results back in the caller's form."""

    points: list[np.ndarray]  # each (n, 3) float64, without its padding
    rows: int
    batched: bool
    device: torch.device
    dtype: torch.dtype

    def tensor(self, result: np.ndarray) -> Tensor:
        """Turn a (B, ...) result into a tensor, without the batch axis if the input had none."""
        return torch.from_numpy(result if self.batched else result[0]).to(self.device)


def real_rows(counts: Sequence[int], rows: int, device: torch.device) -> Tensor:
    """(B, rows), and False on padding."""
    return torch.arange(rows, device=device) < torch.tensor(counts, device=device)[:, None]


def checked_lengths(lengths: Lengths, batch: int, rows: int) -> list[int]:
    """The rows of each cloud, without its padding."""
    if lengths is None:
        return [rows] * batch
    counts = torch.as_tensor(lengths).reshape(-1).tolist()
    if len(counts) != batch or not all(isinstance(n, int) and 1 <= n <= rows for n in counts):
        raise InputError(f"lengths must be {batch} whole numbers from 1 to {rows}, not {counts}")
    return counts


def check_points(points: Tensor) -> None:
    """Check all but the values."""
    if not isinstance(points, Tensor):
        raise InputError(f"points must be a torch tensor, not {type(points).__name__}")
    if points.ndim not in (2, 3) or not 1 <= points.shape[-1] <= 3:
        raise InputError(f"points must be (N, 3) or (B, N, 3), not {tuple(points.shape)}")
    if points.numel() == 0:
        raise InputError(f"the cloud is empty: its shape is {tuple(points.shape)}")


def cloud_sizes(points: Tensor, lengths: Lengths) -> list[int]:
    """The rows of each cloud, with all checked but the values."""
    check_points(points)
    return checked_lengths(lengths, points.shape[0] if points.ndim == 3 else 1, points.shape[-2])


def split_clouds(points: Tensor, lengths: Lengths) -> Clouds:
    """Check the input and cut off its padding. Points on a plane or a line get zeros up to 3-D."""
    counts = cloud_sizes(points, lengths)
    rows = points.shape[-2]
    host = points.detach().cpu()
    host = host if host.dtype == torch.float64 else host.float() if host.itemsize < 4 else host
    array = np.ascontiguousarray(host.numpy().reshape(-1, *points.shape[-2:]), np.float64)
    if array.shape[-1] < 3:
        array = np.pad(array, [(0, 0), (0, 0), (0, 3 - array.shape[-1])])

    clouds = [cloud[:count] for cloud, count in zip(array, counts, strict=True)]
    for number, cloud in enumerate(clouds):
        if not np.abs(cloud).max() < LARGEST_COORDINATE:
            row = np.flatnonzero(~(np.abs(cloud) < LARGEST_COORDINATE).all(axis=1))[0]
            where = f"point {row}" + (f" of cloud {number}" if points.ndim == 3 else "")
            raise InputError(f"{where} is not finite or too large: {cloud[row]}; drop such rows first")
    dtype = torch.float64 if points.dtype == torch.float64 else torch.float32
    return Clouds(clouds, rows, points.ndim == 3, points.device, dtype)
