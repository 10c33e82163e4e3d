"""The maximum over each group's members."""

from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import max_pool2d


def max_over_members(
    features: Float[Tensor, "*groups members channels"],
) -> Float[Tensor, "*groups channels"]:
    """`features.max(-2).values`, through the channels-last pooling kernel, which is vectorised."""
    *groups, members, channels = features.shape
    images = features.reshape(-1, members, 1, channels).permute(0, 3, 1, 2)
    return max_pool2d(images, (members, 1)).reshape(*groups, channels)
