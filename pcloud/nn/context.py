"""What a block knows about its tokens beside their features."""

from dataclasses import dataclass

from jaxtyping import Bool, Float
from torch import Tensor


@dataclass(frozen=True)
class Context:
    """Computed once, outside the layers. Each encoding and attention kind reads what it needs."""

    positions: Float[Tensor, "batch tokens 3"] | None = None  # for Cartesian RoPE
    spectrum: Float[Tensor, "batch tokens m"] | None = None  # for WIRE
    mask: Bool[Tensor, "batch tokens"] | None = None  # False on padding
