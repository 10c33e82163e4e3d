"""A differentiable point renderer."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcloud.errors import InputError
from pcloud.ops.device import in_float64
from pcloud.ops.kernels import splat as kernel
from pcloud.ops.kernels.threads import thread_map

NEAREST = 1e-3  # what is nearer to a camera's plane, or behind it, is not drawn
WIDEST = 4.0  # a splat's largest radius, in pixels


class RenderOutput(NamedTuple):
    """RGB-D images."""

    colors: Float[Tensor, "views height width channels"]
    depths: Float[Tensor, "views height width"]  # along the camera's z; 0 where there is nothing


def project_points(
    points: Float[Tensor, "*views n 3"],
    intrinsics: Float[Tensor, "*views 3 3"],
    poses: Float[Tensor, "*views 4 4"],
) -> Float[Tensor, "*views n 3"]:
    """Each point's column, row and depth. Poses lead from OpenCV's camera axes to the world."""
    with torch.autocast(points.device.type, enabled=False):
        own = (points - poses[..., None, :3, 3]) @ (poses[..., :3, :3] @ intrinsics.mT)
    return torch.cat([own[..., :2] / own[..., 2:].clamp(min=NEAREST), own[..., 2:]], -1)


def render_points(
    points: Float[Tensor, "*views n 3"],
    colors: Float[Tensor, "*views n channels"],
    intrinsics: Float[Tensor, "views 3 3"],
    poses: Float[Tensor, "views 4 4"],
    background: RenderOutput | tuple[int, int],
    *,
    spacings: Float[Tensor, "*views n"] | float = 0.0,
    opacities: Float[Tensor, "*views n"] | float = 1.0,
    margin: float = 0.0,
) -> RenderOutput:
    """Draw points from each camera. Gradients reach the points, colours, opacities and cameras.

    A point covers the pixels around it by a tent. Each pixel takes coverage from the nearest point
    backwards until it is full, so a closed surface hides all that is behind it, and the background gets the
    rest. The pixels of a lifted image give that image back.

    Args:
        points: in the world; the same for all views, or a set for each.
        colors: any channels.
        intrinsics: of each view.
        poses: from OpenCV's camera axes to the world.
        background: what to draw over, or the height and width of an empty one.
        spacings: between a point and its neighbours, in the world. A tent's radius is that, but at least one
            pixel and at most four.
        opacities: a tent's height. Above 1, it closes the gaps of an uneven surface.
        margin: the background hides what lies this far behind it.
    """
    for name, given in {"points": points, "colors": colors, "intrinsics": intrinsics, "poses": poses}.items():
        if not isinstance(given, Tensor) or given.ndim < 2:
            raise InputError(f"{name} must be a torch tensor with at least two axes")
    if not isinstance(background, RenderOutput):
        empty = colors.new_zeros(len(poses), *background, colors.shape[-1])
        background = RenderOutput(empty, empty[..., 0])
    _check(points, colors, intrinsics, poses, background)
    views = len(poses)
    count = points.shape[-2]
    for name, size in {"spacings": spacings, "opacities": opacities}.items():
        if isinstance(size, np.ndarray) or np.shape(size) not in [(), (count,), (1, count), (views, count)]:
            raise InputError(f"{name} must be a number, or a torch tensor with one for each point")
    precision = torch.promote_types(points.dtype, torch.float32)
    with torch.autocast(points.device.type, enabled=False):
        pixels = project_points(*(part.to(precision) for part in (points, intrinsics, poses)))
        radii = (
            (spacings * intrinsics[:, :1, 0] / pixels[..., 2].clamp(min=NEAREST)).detach().clamp(1, WIDEST)
        )
        splats = torch.cat([pixels, torch.stack([radii, opacities + 0 * radii], 2).to(precision)], 2)
        colors = colors.to(precision).expand(len(poses), -1, -1)
        background = RenderOutput(*(part.to(precision) for part in background))
        fits = (
            points.is_cpu
            and precision == torch.float32
            and not any(part.requires_grad for part in background)
        )
        return RenderOutput(*(_Fused.apply if fits else _sorted)(splats, colors, background, margin))


def _check(
    points: Tensor, colors: Tensor, intrinsics: Tensor, poses: Tensor, background: RenderOutput
) -> None:
    views = len(poses)
    rows = points.shape[-2:-1]
    size = background.depths.shape[-2:]
    allowed = {
        "poses": (poses, [(views, 4, 4)]),
        "intrinsics": (intrinsics, [(views, 3, 3)]),
        "points": (points, [(*rows, 3), (views, *rows, 3)]),
        "colors": (colors, [(*rows, colors.shape[-1]), (views, *rows, colors.shape[-1])]),
        "the background's depths": (background.depths, [(views, *size)]),
        "the background's colors": (background.colors, [(views, *size, colors.shape[-1])]),
    }
    for name, (given, shapes) in allowed.items():
        if given.shape not in shapes:
            raise InputError(f"{name} must be {' or '.join(map(str, shapes))}, not {tuple(given.shape)}")


def _drawn(splats: Tensor, height: int, width: int) -> Tensor:
    """Which splats can touch the image. None that is not finite does."""
    columns, rows, depths, _, opacities = splats.detach().unbind(-1)
    inside = ((columns - width / 2).abs() < width / 2 + WIDEST) & (
        (rows - height / 2).abs() < height / 2 + WIDEST
    )
    return inside & (depths > NEAREST) & (opacities > 0)


def _sorted(splats: Tensor, colors: Tensor, background: RenderOutput, margin: float) -> tuple[Tensor, Tensor]:
    """On any device: list all fragments, and sort them by pixel and depth."""
    _, height, width = background.depths.shape
    drawn = _drawn(splats, height, width)
    order = splats[drawn][:, 2].argsort()
    views = drawn.nonzero()[order, 0]
    splats = splats[drawn][order]
    colors = colors[drawn][order]
    reach = math.ceil(splats[:, 3].max().item()) if len(splats) else 1
    cells = splats.detach()[:, :2, None].floor() + torch.arange(1 - reach, reach + 1, device=splats.device)
    tents = (1 - (cells - splats[:, :2, None]).abs() / splats[:, 3, None, None]).clamp(min=0)
    tents = tents * ((cells >= 0) & (cells < cells.new_tensor([[width], [height]])))
    shares = splats[:, 4, None, None] * tents[:, 1, :, None] * tents[:, 0, None]
    points, down, across = shares.nonzero().T
    pixels = (views[points] * height + cells[points, 1, down].long()) * width + cells[
        points, 0, across
    ].long()
    pixels, order = pixels.sort(stable=True)
    points = points[order]
    far = background.depths.flatten()[pixels]
    shares = shares[points, down[order], across[order]] * ((far <= 0) | (splats[points, 2] - margin <= far))

    precise = in_float64(shares)
    before = precise.cumsum(0) - precise
    before = before - before[torch.searchsorted(pixels, pixels).to(before.device)]
    before = before.to(shares.dtype).to(shares.device)
    weights = (before + shares).clamp(max=1) - before.clamp(max=1)
    values = torch.cat([colors, splats[:, 2:3], torch.ones_like(splats[:, :1])], 1)[points] * weights[:, None]
    sums = values.new_zeros(background.depths.numel(), values.shape[1]).index_add(0, pixels, values)
    return over(sums.unflatten(0, background.depths.shape), background)


def over(sums: Float[Tensor, "*pixels values"], background: RenderOutput) -> RenderOutput:
    """Finish pixels that hold weighted sums of colours, of depths and of ones."""
    rest = 1 - sums[..., -1]
    weights = sums[..., -1] + rest * (background.depths > 0)
    depths = (sums[..., -2] + rest * background.depths) / weights.clamp(min=kernel.SOLID)
    return RenderOutput(
        sums[..., :-2] + rest[..., None] * background.colors, depths * (weights >= kernel.SOLID)
    )


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, splats: Tensor, colors: Tensor, background: RenderOutput, margin: float) -> Any:
        drawn = _drawn(splats, *background.depths.shape[1:]).numpy()
        image, depths = (splats.new_empty(part.shape) for part in background)
        weights, last = np.empty(depths.shape, np.float32), np.empty(depths.shape, np.int32)

        def draw(view: int) -> Any:
            own, tints, *behind = (
                part[view].detach().contiguous().numpy() for part in (splats, colors, *background)
            )
            rows = np.flatnonzero(drawn[view])
            out = image[view].numpy(), depths[view].numpy(), weights[view], last[view]
            arguments = own, tints, rows[own[rows, 2].argsort()], tuple(behind), float(margin), out
            kernel.forward(*arguments)
            return arguments

        context.arguments = thread_map(draw, range(len(splats)))
        context.shapes = splats.shape, colors.shape
        context.save_for_backward(depths)  # so that torch refuses a change to them in place
        return image, depths

    @staticmethod
    @once_differentiable
    def backward(context: Any, *by_out: Tensor) -> tuple[Tensor, Tensor, None, None]:
        by_splats, by_colors = (context.saved_tensors[0].new_zeros(shape) for shape in context.shapes)

        def undraw(view: int) -> None:
            own = tuple(part[view].contiguous().numpy() for part in by_out)
            kernel.backward(*context.arguments[view], own, by_splats[view].numpy(), by_colors[view].numpy())

        thread_map(undraw, range(len(by_splats)))
        return by_splats, by_colors, None, None
