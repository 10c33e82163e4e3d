"""Rotary position encoding: turn each pair of channels by an angle."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcloud.ops.kernels import rotary
from pcloud.ops.operators import is_traced


def rotate_pairs(
    features: Float[Tensor, "*batch channels"], angles: Float[Tensor, "*#batch pairs"]
) -> Float[Tensor, "*batch channels"]:
    """Turn channels (2n, 2n + 1) by `angles[..., n]`. Channels beyond the last pair are kept.

    The turn is computed in at least float32, and returned in the features' own type.
    """
    precision = torch.promote_types(features.dtype, torch.float32)
    angles, turned = angles.to(precision), 2 * angles.shape[-1]
    whole = turned == features.shape[-1]
    pairs = features if whole else features[..., :turned]
    if is_traced():  # the compiler fuses these products, and has no code for complex numbers
        x, y = pairs.to(precision).unflatten(-1, (-1, 2)).unbind(-1)
        product = torch.stack([x * angles.cos() - y * angles.sin(), x * angles.sin() + y * angles.cos()], -1)
    elif whole and features.is_cpu and features.dtype == torch.bfloat16:
        return _TurnBfloat16.apply(features, angles.expand(*features.shape[:-1], -1))
    else:
        pairs = pairs.to(precision, memory_format=torch.contiguous_format, copy=True).unflatten(-1, (-1, 2))
        product = torch.view_as_real(torch.view_as_complex(pairs) * torch.complex(angles.cos(), angles.sin()))
    result = product.flatten(-2).to(features.dtype)
    return result if whole else torch.cat([result, features[..., turned:]], dim=-1)


class _TurnBfloat16(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, angles: Tensor) -> Tensor:
        turned = _turn(features, angles, 1.0)
        context.save_for_backward(turned, angles)
        return turned

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        turned, angles = context.saved_tensors
        gradient = gradient.contiguous()
        by_angle = None
        if context.needs_input_grad[1]:
            by_angle = angles.new_empty(angles.shape)
            rotary.angle_gradient(_words(turned), _words(gradient), by_angle.numpy().ravel())
        return _turn(gradient, angles, -1.0), by_angle


def _words(features: Tensor) -> np.ndarray:
    return features.detach().contiguous().view(torch.int16).numpy().ravel().view(np.uint32)


def _turn(features: Tensor, angles: Tensor, direction: float) -> Tensor:
    turned = features.new_empty(features.shape)
    rotary.turn(_words(features), angles.detach().contiguous().numpy().ravel(), direction, _words(turned))
    return turned
