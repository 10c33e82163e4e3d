"""The point renderer, with a whole image of coverage for each point."""

import torch
from torch import Tensor

from pcloud.ops.render import NEAREST, WIDEST, RenderOutput, over


def render_points(
    points: Tensor,
    colors: Tensor,
    intrinsics: Tensor,
    pose: Tensor,
    background: RenderOutput,
    spacings: Tensor,
    opacities: Tensor,
    margin: float = 0.0,
) -> RenderOutput:
    """The twin of `ops.render_points`, for one view."""
    rows, columns = (torch.arange(size) for size in background.depths.shape)
    own = (points - pose[:3, 3]) @ pose[:3, :3]
    sums = points.new_zeros(len(rows), len(columns), colors.shape[1] + 2)
    for point in own[:, 2].argsort():
        depth = own[point, 2]
        if depth > NEAREST:
            column, row, one = intrinsics @ own[point] / depth
            radius = (spacings[point] * intrinsics[0, 0] / depth).detach().clamp(1, WIDEST)
            down, across = ((1 - gaps.abs() / radius).relu() for gaps in (rows - row, columns - column))
            shown = (background.depths == 0) | (depth - margin <= background.depths)
            weights = torch.minimum(opacities[point] * down.outer(across) * shown, 1 - sums[..., -1])
            sums = sums + weights[..., None] * torch.cat([colors[point], torch.stack([depth, one.detach()])])
    return over(sums, background)
