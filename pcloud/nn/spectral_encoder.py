"""A learned map from eigenvectors and eigenvalues to the coordinates that WIRE turns by."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.errors import check_count


class SpectralEncoder(nn.Module):
    """A small MLP reads each mode's entry and eigenvalue, and its outputs are averaged over the modes.

    This is the deep set of GraphGPS, which WIRE's authors put before the rotation. They also start the
    frequencies at zero, `Wire(..., scale=0)`, and flip the eigenvectors' signs in training. Eigenvalues are
    read as shares of the largest, so that they tell the modes apart in a graph of any size.

    Args:
        coordinates: how many it gives. It takes any number of modes.
    """

    def __init__(self, coordinates: int) -> None:
        super().__init__()
        check_count("coordinates", coordinates)
        self.first = nn.Linear(2, 2 * coordinates)
        self.second = nn.Linear(2 * coordinates, coordinates)

    def forward(
        self, vectors: Float[Tensor, "*batch n m"], values: Float[Tensor, "... m"]
    ) -> Float[Tensor, "*batch n coordinates"]:
        """`values` are for each node or each graph. A mode whose eigenvalue is zero is padding."""
        values = values if values.ndim == vectors.ndim else values.unsqueeze(-2)
        vectors, values = vectors.to(self.first.weight.dtype), values.to(self.first.weight.dtype)
        with torch.autocast(vectors.device.type, enabled=False):
            shares = values / values.amax(-1, keepdim=True).clamp(min=1e-30)
            hidden = self.first(torch.stack([vectors, (4 * shares - 2).expand_as(vectors)], -1)).relu()
            return self.second((hidden * (values > 0)[..., None]).mean(-2))
