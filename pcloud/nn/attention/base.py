"""What every kind of attention provides."""

from abc import ABC, abstractmethod

from jaxtyping import Float
from torch import Tensor, nn

from pcloud.nn.context import Context

Heads = Float[Tensor, "batch heads tokens channels"]
Bias = Float[Tensor, "batch heads tokens tokens"] | None


class Attention(nn.Module, ABC):
    """Mixes values by queries and keys that the block has already projected and turned."""

    offset = False  # whether the block's MLP takes `x - attention(x)`, as in PCT
    takes_bias = False  # whether it forms every score, so that a bias can be added to them

    def __init__(self, head_dim: int) -> None:
        super().__init__()
        self.scale = head_dim**-0.5

    @abstractmethod
    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context, bias: Bias = None) -> Heads:
        """Return one mixed value per query. Padding must not reach any real token."""
