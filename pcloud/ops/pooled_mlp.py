"""A two-layer MLP on each member of a group, then the maximum over the members."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import linear

from pcloud.errors import InputError
from pcloud.ops.kernels import pooled_mlp as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import thread_map
from pcloud.ops.operators import differentiable, last_derivative, operator
from pcloud.ops.pooling import max_over_members

GROUPS = 512  # in one call of the kernel; fixed, so that sums do not depend on the number of threads


def pooled_mlp(
    members: Float[Tensor, "*groups members channels"],
    first: Float[Tensor, "hidden channels"],
    second: Float[Tensor, "width hidden"],
) -> Float[Tensor, "*groups width"]:
    """`(relu(members @ first.T) @ second.T).max(-2).values`.

    It is one fused kernel for float32 on a CPU, if `hidden` and `width` are multiples of 16 and the
    members need no gradient.
    """
    *groups, count, channels = members.shape
    if first.shape[1:] != (channels,) or second.shape[1:] != (len(first),):
        raise InputError(
            f"weights {tuple(first.shape)} and {tuple(second.shape)} do not fit {channels} channels"
        )
    floats = all(
        part.is_cpu and part.dtype == torch.float32 and part.numel() for part in (members, first, second)
    )
    if floats and len(first) % LANES == len(second) % LANES == 0 and not members.requires_grad:
        return _fused(first, second, members.reshape(-1, count, channels))[0].view(*groups, -1)
    outputs = linear(linear(members.reshape(-1, channels), first).relu_(), second)
    return max_over_members(outputs.view(*groups, count, len(second)))


def _results(first: Tensor, second: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    shape = members.shape[0], second.shape[0]
    return members.new_empty(shape), members.new_empty(shape)


@operator(_results)
def _pooled_mlp(first: Tensor, second: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    results = _results(first, second, members)
    inputs, left, right, out, winners = map(_array, (members, first.T, second.T, *results))
    thread_map(
        lambda rows: kernel.forward(inputs[rows], left, right, out[rows], winners[rows]), _runs(len(out))
    )
    return results


@operator(lambda gradient, first, second, *_: (first.new_empty(first.shape), second.new_empty(second.shape)))
def _pooled_mlp_backward(
    gradient: Tensor, first: Tensor, second: Tensor, members: Tensor, winners: Tensor
) -> tuple[Tensor, Tensor]:
    inputs, left, right, won, by_out = map(_array, (members, first.T, second, winners, gradient))
    shares = thread_map(
        lambda rows: kernel.backward(inputs[rows], left, right, won[rows], by_out[rows]), _runs(len(won))
    )
    by_first, by_second = (torch.from_numpy(np.sum(parts, axis=0)) for parts in zip(*shares, strict=True))
    return by_first.T.contiguous(), by_second


_fused = differentiable(
    _pooled_mlp,
    lambda first, second, members, out, winners: (first, second, members, winners),
    last_derivative(_pooled_mlp_backward),
)


def _array(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


def _runs(groups: int) -> list[slice]:
    return [slice(start, start + GROUPS) for start in range(0, groups, GROUPS)]
