"""Rotary position encoding: turn each pair of channels by an angle."""

import torch
from jaxtyping import Float
from torch import Tensor


def rotate_pairs(
    features: Float[Tensor, "*batch channels"], angles: Float[Tensor, "*#batch pairs"]
) -> Float[Tensor, "*batch channels"]:
    """Turn channels (2n, 2n + 1) by `angles[..., n]`. Channels beyond the last pair are kept.

    The turn is computed in at least float32, as one complex product, and returned in the
    features' own type.
    """
    precision = torch.promote_types(features.dtype, torch.float32)
    angles, turned = angles.to(precision), 2 * angles.shape[-1]
    whole = turned == features.shape[-1]
    pairs = features if whole else features[..., :turned]
    pairs = pairs.to(precision, memory_format=torch.contiguous_format, copy=True).unflatten(-1, (-1, 2))
    product = torch.view_as_complex(pairs) * torch.complex(angles.cos(), angles.sin())
    result = torch.view_as_real(product).flatten(-2).to(features.dtype)
    return result if whole else torch.cat([result, features[..., turned:]], dim=-1)
