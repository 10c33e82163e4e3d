"""The maximum over each group's members."""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import max_pool2d

from pcloud.errors import InputError
from pcloud.ops.kernels import groups as kernel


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


def mean_over_groups(
    features: Float[Tensor, "rows channels"], groups: Int[Tensor, " rows"], count: int
) -> Float[Tensor, "count channels"]:
    """The mean over the rows of each of `count` groups; zero for a group without rows."""
    sums = features.new_zeros(count, features.shape[1]).index_add_(0, groups, features)
    return sums / groups.bincount(minlength=count).clamp(min=1)[:, None]


def max_over_groups(
    features: Float[Tensor, "rows channels"], groups: Int[Tensor, " rows"], count: int
) -> Float[Tensor, "count channels"]:
    """The maximum over the rows of each of `count` groups; -inf for a group without rows."""
    if features.ndim != 2 or groups.shape != features.shape[:1]:
        raise InputError(f"groups {tuple(groups.shape)} must number the rows of {tuple(features.shape)}")
    if not features.is_cpu:
        out = features.new_full((count, features.shape[1]), -torch.inf)
        return out.scatter_reduce(0, groups[:, None].expand_as(features), features, "amax")
    if len(groups) and not 0 <= groups.min() <= groups.max() < count:
        raise InputError(f"a group lies outside 0 to {count - 1}")
    precision = torch.promote_types(features.dtype, torch.float32)
    return _GroupMaximum.apply(features.to(precision), groups.contiguous(), count).to(features.dtype)


class _GroupMaximum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, groups: Tensor, count: int) -> Tensor:
        out = features.new_full((count, features.shape[1]), -torch.inf)
        winners = torch.full(out.shape, -1, dtype=torch.int32)
        kernel.maximum(features.detach().contiguous().numpy(), groups.numpy(), out.numpy(), winners.numpy())
        context.save_for_backward(groups, winners)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        groups, winners = context.saved_tensors
        out = gradient.new_empty(len(groups), gradient.shape[1])
        kernel.to_winners(gradient.contiguous().numpy(), groups.numpy(), winners.numpy(), out.numpy())
        return out, None, None
