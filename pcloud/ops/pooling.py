"""The maximum over each group's members."""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import max_pool2d

from pcloud.errors import InputError
from pcloud.ops.kernels import groups as kernel
from pcloud.ops.operators import differentiable, is_traced, last_derivative, operator


def max_over_members(
    features: Float[Tensor, "*groups members channels"],
) -> Float[Tensor, "*groups channels"]:
    """`features.max(-2).values`, several times faster on a CPU."""
    *groups, members, channels = features.shape
    if is_traced():
        return features.max(-2).values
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
    sizes = groups.new_zeros(count).index_add_(0, groups, torch.ones_like(groups))
    return sums / sizes.clamp(min=1)[:, None]


def max_over_groups(
    features: Float[Tensor, "rows channels"], groups: Int[Tensor, " rows"], count: int
) -> Float[Tensor, "count channels"]:
    """The maximum over the rows of each of `count` groups; -inf for a group without rows."""
    if features.ndim != 2 or groups.shape != features.shape[:1]:
        raise InputError(f"groups {tuple(groups.shape)} must number the rows of {tuple(features.shape)}")
    if not features.is_cpu:
        out = features.new_full((count, features.shape[1]), -torch.inf)
        return out.scatter_reduce(0, groups[:, None].expand_as(features), features, "amax")
    precision = torch.promote_types(features.dtype, torch.float32)
    return _fused(features.to(precision), groups, count)[0].to(features.dtype)


def _results(features: Tensor, groups: Tensor, count: int) -> tuple[Tensor, Tensor]:
    shape = count, features.shape[1]
    return features.new_full(shape, -torch.inf), features.new_full(shape, -1, dtype=torch.int32)


@operator(_results)
def _max_over_groups(features: Tensor, groups: Tensor, count: int) -> tuple[Tensor, Tensor]:
    if len(groups) and not 0 <= groups.min() <= groups.max() < count:
        raise InputError(f"a group lies outside 0 to {count - 1}")
    results = _results(features, groups, count)
    kernel.maximum(*(part.detach().contiguous().numpy() for part in (features, groups, *results)))
    return results


def _gradient(gradient: Tensor, groups: Tensor, winners: Tensor) -> Tensor:
    return gradient.new_empty(groups.shape[0], gradient.shape[1])


@operator(_gradient)
def _max_over_groups_backward(gradient: Tensor, groups: Tensor, winners: Tensor) -> Tensor:
    out = _gradient(gradient, groups, winners)
    kernel.to_winners(*(part.detach().contiguous().numpy() for part in (gradient, groups, winners, out)))
    return out


_fused = differentiable(
    _max_over_groups,
    lambda features, groups, count, out, winners: (groups, winners),
    last_derivative(_max_over_groups_backward),
)
