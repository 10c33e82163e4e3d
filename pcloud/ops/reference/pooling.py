"""The maximum over members, as torch spells it."""

from torch import Tensor


def max_over_members(features: Tensor) -> Tensor:
    """The twin of `ops.max_over_members`."""
    return features.max(-2).values
