"""A two-layer MLP on each member of a group, then the maximum over the members."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import linear

from pcloud.errors import InputError
from pcloud.ops.kernels import pooled_mlp as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import thread_map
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
        return _Fused.apply(members.reshape(-1, count, channels), first, second).view(*groups, -1)
    outputs = linear(linear(members.reshape(-1, channels), first).relu_(), second)
    return max_over_members(outputs.view(*groups, count, len(second)))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, members: Tensor, first: Tensor, second: Tensor) -> Tensor:
        out, winners = (members.new_empty(len(members), len(second)) for _ in range(2))
        inputs = _array(members)
        weights = (_array(first.T), _array(second.T))
        results = (out.numpy(), winners.numpy())
        thread_map(
            lambda rows: kernel.forward(inputs[rows], *weights, results[0][rows], results[1][rows]),
            _runs(len(out)),
        )
        context.save_for_backward(members, first, second, winners)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        members, first, second, winners = context.saved_tensors
        inputs, left, right, won, by_out = map(_array, (members, first.T, second, winners, gradient))
        shares = thread_map(
            lambda rows: kernel.backward(inputs[rows], left, right, won[rows], by_out[rows]), _runs(len(won))
        )
        by_first, by_second = (torch.from_numpy(np.sum(parts, axis=0)) for parts in zip(*shares, strict=True))
        return None, by_first.T.contiguous(), by_second


def _array(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


def _runs(groups: int) -> list[slice]:
    return [slice(start, start + GROUPS) for start in range(0, groups, GROUPS)]
