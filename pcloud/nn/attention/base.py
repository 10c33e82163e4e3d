"""What every kind of attention provides."""

from abc import ABC, abstractmethod

from jaxtyping import Float
from torch import Tensor, nn

from pcloud.nn.context import Context

Heads = Float[Tensor, "batch heads tokens channels"]


class Attention(nn.Module, ABC):
    """Mixes values by queries and keys that the block has already projected and turned."""

    offset = False  # whether the block's MLP takes `x - attention(x)`, as in PCT

    def __init__(self, head_dim: int) -> None:
        super().__init__()
        self.scale = head_dim**-0.5

    @abstractmethod
    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        """Return one mixed value per query. Padding must not reach any real token."""
