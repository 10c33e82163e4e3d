"""Rotary encoding, one pair of channels at a time."""

from torch import Tensor


def rotate_pairs(features: Tensor, angles: Tensor) -> Tensor:
    """The twin of `ops.rotate_pairs`."""
    turned = features.clone()
    for pair in range(angles.shape[-1]):
        x = features[..., 2 * pair]
        y = features[..., 2 * pair + 1]
        angle = angles[..., pair]
        turned[..., 2 * pair] = x * angle.cos() - y * angle.sin()
        turned[..., 2 * pair + 1] = x * angle.sin() + y * angle.cos()
    return turned
