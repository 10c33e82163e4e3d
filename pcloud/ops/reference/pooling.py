"""The maximum over members, as torch spells it."""

import torch
from torch import Tensor


def max_over_members(features: Tensor) -> Tensor:
    """The twin of `ops.max_over_members`."""
    return features.max(-2).values


def max_over_groups(features: Tensor, groups: Tensor, count: int) -> Tensor:
    """The twin of `ops.max_over_groups`, for groups that all have rows."""
    return torch.stack([features[groups == group].max(0).values for group in range(count)])
