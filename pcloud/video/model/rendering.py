"""Draw preprocessed frames after its objects and its robot have moved, from any cameras."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from pcloud.ops import RenderOutput, project_points, render_points
from pcloud.video.geometry import Cameras, RgbdInputs

OPACITY = 1.25  # a turned surface's pixels lie unevenly, and this closes the gaps between them
WIDER = 1.4  # so do pixels that are seen from a new place
SUNK = 0.01  # scenery hides what lies this far behind it
BLURRED = 0.05  # or this far, where it was drawn with wide splats
UNMOVED = 0.25  # in pixels: a smaller shift of a camera is its pose's noise
NEAR = 0.25  # of an image's size: after a smaller shift, a camera's own pixels still close up
CLOSEST = 0.2  # the least distance at which a shift is measured


def place_splats(
    inputs: RgbdInputs, objects: Float[Tensor, "steps free 4"], script: Float[Tensor, "steps robot 3"]
) -> tuple[Float[Tensor, "steps splats 3"], Float[Tensor, "steps splats 3"]]:
    """The positions and colours of the objects' pixels, and of the robot's, which follow its points."""
    splats = inputs.splats
    free = objects.shape[1]
    steps = (script - inputs.robot[-1]).transpose(0, 1).flatten(1)
    steps = (steps[splats.anchors] * splats.weights[..., None]).sum(1).unflatten(1, (-1, 3)).transpose(0, 1)
    colors = splats.colors[:free] * objects[..., 3:], splats.colors[free:].expand_as(steps)
    return torch.cat([objects[..., :3], splats.points[free:] + steps], 1), torch.cat(colors, 1)


def draw(
    inputs: RgbdInputs,
    points: Tensor,
    colors: Tensor,
    intrinsics: Tensor,
    poses: Tensor,
    margin: float = SUNK,
) -> RenderOutput:
    """The steps * V pictures of what `place_splats` gave, from (V, 3, 3) and (steps, V, 4, 4) cameras."""
    with torch.autocast(points.device.type, enabled=False):  # half precision is off by whole pixels
        return _draw(inputs, points, colors, intrinsics, poses, margin)


def _draw(
    inputs: RgbdInputs, points: Tensor, colors: Tensor, intrinsics: Tensor, poses: Tensor, margin: float
) -> RenderOutput:
    views = poses.shape[1]
    wanted = Cameras(intrinsics.repeat(len(poses), 1, 1), poses.flatten(0, 1))
    drifts, cameras = _drifts(inputs, wanted).min(1)
    same = drifts < UNMOVED
    near = drifts < NEAR * max(inputs.backdrop.depths.shape[1:])
    # A recorded camera gets its own pixels back exactly, so what lies still stays sharp.
    wanted = Cameras(
        *(
            known[cameras].where(same[:, None, None], own)
            for known, own in zip(inputs.cameras, wanted, strict=True)
        )
    )
    background = RenderOutput(*(part[cameras] for part in inputs.backdrop))
    if not same.all():
        background.colors[~same], background.depths[~same] = _scenery(
            inputs, Cameras(*(part[~same] for part in wanted)), cameras[~same], near[~same]
        )
    return render_points(
        points.repeat_interleave(views, 0),
        colors.repeat_interleave(views, 0),
        *wanted,
        background,
        spacings=inputs.splats.widths * torch.where(near, 1, WIDER)[:, None],
        opacities=OPACITY * (inputs.splats.shown[cameras] | ~near[:, None]),
        margin=margin,
    )


def _drifts(inputs: RgbdInputs, wanted: Cameras) -> Float[Tensor, "views cameras"]:
    """How many pixels the corners of each recorded image shift in each view, at the robot's distance."""
    height, width = inputs.backdrop.depths.shape[1:]
    intrinsics, poses = inputs.cameras
    corners = poses.new_tensor([[x, y, 1] for x in (0, width) for y in (0, height)])
    places = poses[:, None, :3, 3]
    rays = corners @ (poses[:, :3, :3] @ intrinsics.inverse()).mT
    points = places + rays * places.norm(dim=2, keepdim=True).clamp(min=CLOSEST)
    pixels = project_points(points.flatten(0, 1), *wanted)[..., :2].unflatten(1, (-1, 4))
    return (pixels - corners[:, :2]).norm(dim=3).amax(2)


def _scenery(inputs: RgbdInputs, wanted: Cameras, nearest: Tensor, near: Tensor) -> RenderOutput:
    """Each view gets its nearest camera's pixels, and all cameras' where those leave gaps."""
    colors, depths = inputs.backdrop
    intrinsics, poses = inputs.cameras
    pixels = torch.ones_like(depths[0]).nonzero().flip(1).to(depths)
    rays = pad(pixels, (0, 1), value=1.0) @ (poses[:, :3, :3] @ intrinsics.inverse()).mT
    points = rays.view_as(colors) * depths[..., None] + poses[:, None, None, :3, 3]
    widths = depths / intrinsics[:, :1, :1]
    valid = depths > 0
    size = depths.shape[1], depths.shape[2]
    rough = render_points(
        points[valid], colors[valid], *wanted, size, spacings=WIDER * widths[valid], opacities=2 * OPACITY
    )
    # What a camera that has barely moved cannot place, or has not seen yet, looks as it did.
    kept = (~valid[nearest] | (rough.depths == 0)) & near[:, None, None]
    rough = RenderOutput(colors[nearest].where(kept[..., None], rough.colors), rough.depths * ~kept)
    own_points, own_colors, own_widths, shown = (
        part[nearest].flatten(1, 2) for part in (points, colors, widths, valid.to(depths))
    )
    return render_points(
        own_points, own_colors, *wanted, rough, spacings=own_widths, opacities=shown, margin=BLURRED
    )
