"""The rigid motion that best fits the steps of a group of particles."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.linalg import cross

from pcloud.ops.pooling import mean_over_groups

FASTEST = 0.9  # the sine of the largest turn


def rigid_steps(
    points: Float[Tensor, "n 3"], steps: Float[Tensor, "n 3"], groups: Int[Tensor, " n"], count: int
) -> Float[Tensor, "n 3"]:
    """Steps that keep all distances within each group, from the least-squares fit of a shift and a spin.

    Unlike a fit by singular values, its gradient is finite for balls, lines and single points.
    """
    centres, shifts = (
        mean_over_groups(torch.cat([points, steps], 1), groups, count).index_select(0, groups).split(3, 1)
    )
    arms = points - centres
    moments = torch.cat([(arms[:, :, None] * arms[:, None]).flatten(1), cross(arms, steps - shifts)], 1)
    spreads, momenta = mean_over_groups(moments, groups, count).split([9, 3], 1)
    traces = spreads[:, ::4].sum(1)[:, None, None]
    # A line has no inertia about itself, so each axis is given a little.
    inertia = torch.eye(3).to(points) * (1.0001 * traces + 1e-15) - spreads.view(-1, 3, 3)
    spins = torch.linalg.solve_ex(inertia, momenta)[0]
    squares = spins.square().sum(1, keepdim=True)
    spins = spins * (squares / FASTEST**2).clamp(min=1).rsqrt()
    squares = squares.clamp(max=FASTEST**2)
    spins, bends = (
        torch.cat([spins, 1 / (1 + (1 - squares).sqrt())], 1).index_select(0, groups).split([3, 1], 1)
    )
    sideways = cross(spins, arms)
    return shifts + sideways + bends * cross(spins, sideways)  # Rodrigues' formula
