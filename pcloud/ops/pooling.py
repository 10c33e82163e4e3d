"""The maximum over each group's members."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import max_pool2d


def max_over_members(
    features: Float[Tensor, "*groups members channels"],
) -> Float[Tensor, "*groups channels"]:
    """`features.max(-2).values`, several times faster on a CPU."""
    *groups, members, channels = features.shape
    return _Maximum.apply(features.reshape(-1, members, channels)).view(*groups, channels)


class _Maximum(torch.autograd.Function):
    """Channels-last pooling is torch's one vectorised arg-max. Its own backward pass transposes twice."""

    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        context.shape = groups, members, channels = features.shape
        images = features[:, :, None].permute(0, 3, 1, 2)
        values, winners = max_pool2d(images, (members, 1), return_indices=True)
        context.save_for_backward(winners.reshape(groups, 1, channels))
        return values.reshape(groups, channels)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        # Scattered as integers: with half-precision floats, torch copies all of it to float32 and back.
        bits = gradient.view(torch.int16) if gradient.itemsize == 2 else gradient
        spread = bits.new_zeros(context.shape).scatter_(1, context.saved_tensors[0], bits[:, None])
        return spread.view(gradient.dtype)
