"""The numbers that a network is given about each patch, scaled to a spread of about 1."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from pcloud.shapes.geometry.patches import Patches
from pcloud.shapes.geometry.surface import PACK, UNPACK, Surface, gather

ZOOM = 8.0  # a patch's radius is about an eighth of the shape's
# How many member, shape and place features each pose has.
CHANNELS = {"upright": (10, 9, 10), "invariant": (12, 8, 14)}
POINT_CHANNELS = {"upright": 13, "invariant": 11}


class Features(NamedTuple):
    """Member features are multiplied by the member's weight, so they vanish at a patch's rim."""

    members: Float[Tensor, "batch centres neighbours channels"]
    shape: Float[Tensor, "batch centres channels"]  # of each patch as a whole
    place: Float[Tensor, "batch centres channels"]  # where it lies in the cloud
    normals: Float[Tensor, "batch centres 3"]  # pointing outwards; short where that is unclear


def patch_features(surface: Surface, patches: Patches, invariant: bool) -> Features:
    """Describe the first stage's patches.

    An upright model gets offsets, tangent planes and positions as they are. An invariant model has
    axes too, but their order and signs are chance. It gets lengths and angles, and coordinates with
    the sign taken out, from which it learns much faster.
    """
    centres = gather(surface.points, patches.centres)
    weights = patches.weights[..., None]
    offsets = (gather(surface.points, patches.members) - centres[:, :, None]) * (ZOOM * weights)
    planes = gather(surface.planes, patches.members) * weights
    total = weights.sum(2)
    plane = planes.sum(2) / total
    scatter = (offsets.mT @ offsets).flatten(2)[..., PACK] / total
    radius = centres.norm(dim=2, keepdim=True)
    outwards = normalize(centres, dim=2, eps=1e-2)
    normals = _outward_normals(plane, outwards)

    # Over the centres, which have no padding, and after any augmentation.
    spread = centres - centres.mean(1, keepdim=True)
    extent = (spread.square().mean(1, keepdim=True) + 1e-6).sqrt().expand_as(centres) * 4 - 1
    if not invariant:
        members = [offsets, 2 * planes, weights]
        shape = [2 * scatter, 2 * offsets.sum(2) / total]
        place = [2 * centres, 3 * centres.abs() - 1, 3 * radius - 2, extent]
        return Features(torch.cat(members, 3), torch.cat(shape, 2), torch.cat(place, 2), normals)

    heights = offsets @ torch.stack([normals, outwards], 3)
    length = offsets.norm(dim=3, keepdim=True)
    whole = plane[..., UNPACK].unflatten(-1, (3, 3))
    doubled = plane * plane.new_tensor([1, 1, 1, 2, 2, 2])  # a packed matrix holds half of each pair
    across = ((offsets @ whole) * offsets).sum(3, keepdim=True).clamp(min=0)
    members = [
        heights,
        2 * ((across + 1e-4).sqrt() - 1e-2),
        length,
        2 * planes @ doubled[..., None],
        offsets * torch.tanh(10 * centres)[:, :, None],
        2 * planes[..., :3],
        weights,
    ]
    shape = [
        2 * scatter[..., :3],
        3 * plane[..., :3] - 1,
        2 * (plane * doubled).sum(2, keepdim=True) - 1,
        2 * length.sum(2) / total - 2,
    ]
    lopsided = _lopsidedness(surface).expand_as(centres)
    facing = (normals * outwards).sum(2, keepdim=True)
    place = [
        2 * centres * lopsided,
        4 * centres.abs() - 1,
        4 * radius - 2,
        2 * facing - 1,
        extent,
        lopsided.abs(),
    ]
    return Features(torch.cat(members, 3), torch.cat(shape, 2), torch.cat(place, 2), normals)


def point_features(queries: Surface, surface: Surface, invariant: bool) -> Float[Tensor, "batch n channels"]:
    """The place and tangent plane of single points on `surface`, for a segmenter."""
    points = queries.points
    radius = points.norm(dim=2, keepdim=True)
    if not invariant:
        return torch.cat([3 * points, 4 * points.abs() - 1, 4 * radius - 2, 2 * queries.planes], 2)
    outwards = normalize(points, dim=2, eps=1e-2)
    whole = queries.planes[..., UNPACK].unflatten(-1, (3, 3))
    facing = (whole * outwards[..., None] * outwards[..., None, :]).sum((2, 3))[..., None]
    place = [3 * points * _lopsidedness(surface), 4 * points.abs() - 1, 4 * radius - 2]
    return torch.cat([*place, 2 * queries.planes[..., :3], 2 * facing - 1], 2)


def _outward_normals(plane: Tensor, outwards: Tensor) -> Tensor:
    """Power iteration from the outward direction, which chooses the sign without a jump."""
    matrix = plane[..., UNPACK].unflatten(-1, (3, 3))
    for _ in range(2):
        matrix = matrix @ matrix
    matrix = matrix / (matrix.diagonal(dim1=2, dim2=3).sum(2) + 1e-8)[..., None, None]
    return normalize((matrix @ outwards[..., None])[..., 0], dim=2, eps=3e-3)


def _lopsidedness(surface: Surface) -> Float[Tensor, "batch 1 3"]:
    """From -1 to 1, each axis's third moment. Times a coordinate, it cancels the axis's sign."""
    rows = torch.arange(surface.points.shape[1], device=surface.points.device)
    share = ((rows < surface.lengths[:, None]) / surface.lengths[:, None])[:, None]
    centred = surface.points - share @ surface.points
    return torch.tanh(200 * share @ (centred * centred * centred))
