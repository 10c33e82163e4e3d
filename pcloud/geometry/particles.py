"""A released path. These names live in `pcloud.dynamics.geometry`, where pieces are called clusters."""

from typing import Any, NamedTuple

from torch import Tensor

from pcloud.dynamics import geometry
from pcloud.dynamics.geometry import PADDING, Motion, ParticleSettings

__all__ = ["PADDING", "Frame", "Motion", "ParticleSettings", "build_frame"]


class Frame(NamedTuple):
    """`geometry.Frame` under its released field names."""

    rows: Tensor
    free: int
    slots: Tensor
    nearest: Tensor
    mask: Tensor
    graph: Any
    pieces: Tensor
    piece_count: int


def build_frame(
    positions: Tensor, kinds: Tensor, pieces: Tensor, settings: ParticleSettings, reach: float
) -> Frame:
    """`geometry.build_frame`."""
    return Frame(*geometry.build_frame(positions, kinds, pieces, settings, reach))
