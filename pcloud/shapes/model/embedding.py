"""Neighbour embedding: an MLP on each member of a patch, then a maximum over the members."""

from jaxtyping import Float
from torch import Tensor, nn

from pcloud.nn.norm import BatchNorm
from pcloud.ops import max_over_members, pooled_mlp
from pcloud.shapes.geometry import Patches, gather


class NeighbourEmbedding(nn.Module):
    """Turns the members of each patch into one vector.

    The MLP has no bias, so scaling its input scales its output. Members come multiplied by their
    weight: one at the rim gives zero, which never beats the ReLU after the maximum. So it makes no
    difference which of two tied points is the last member.
    """

    def __init__(self, channels: int, hidden: int, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(channels, hidden, bias=False)
        self.second = nn.Linear(hidden, width, bias=False)
        self.norm = BatchNorm(width)

    def forward(
        self, members: Float[Tensor, "batch centres neighbours channels"]
    ) -> Float[Tensor, "batch centres width"]:
        return self.norm(pooled_mlp(members, self.first.weight, self.second.weight).relu())


class GroupEmbedding(NeighbourEmbedding):
    """A later stage, as in PCT: each member's input is (its features minus the centre's, the centre's)."""

    def __init__(self, channels: int, hidden: int, width: int) -> None:
        super().__init__(channels, hidden, width)
        self.centre = nn.Linear(channels, hidden)

    def forward(  # type: ignore[override]
        self, features: Float[Tensor, "batch points channels"], patches: Patches
    ) -> Float[Tensor, "batch centres width"]:
        # The first layer is linear, so it runs once per point instead of once per member.
        projected = self.first(features)
        own = self.centre(gather(features, patches.centres)) - gather(projected, patches.centres)
        hidden = gather(projected, patches.members).flatten(0, 1) + own.flatten(0, 1)[:, None]
        weights = patches.weights.to(hidden.dtype).view(-1, 1)
        # The rows stay flat: an in-place ReLU on a view would copy its gradient once more.
        outputs = self.second((hidden.flatten(0, 1) * weights).relu_())
        return self.norm(max_over_members(outputs.view(*patches.members.shape, -1)).relu())
