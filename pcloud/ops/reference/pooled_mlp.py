"""An MLP on each member and the maximum over them, as torch spells it."""

from torch import Tensor


def pooled_mlp(members: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """The twin of `ops.pooled_mlp`."""
    return ((members @ first.T).relu() @ second.T).max(-2).values
