"""What a block knows about its tokens beside their features."""

from dataclasses import dataclass

from jaxtyping import Bool, Float
from torch import Tensor

from pcloud.errors import InputError


@dataclass(frozen=True)
class Context:
    """Computed once, outside the layers. Each encoding and attention kind reads what it needs."""

    positions: Float[Tensor, "batch tokens 3"] | None = None  # for Cartesian RoPE
    spectrum: Float[Tensor, "batch tokens m"] | None = None  # for WIRE
    mask: Bool[Tensor, "batch tokens"] | None = None  # False on padding
    pairs: Float[Tensor, "batch tokens tokens channels"] | None = None  # for `Relations`

    def get(self, part: str) -> Tensor:
        """A part that the caller cannot do without."""
        if getattr(self, part) is None:
            raise InputError(f"this block needs context.{part}, which was not given")
        return getattr(self, part)
