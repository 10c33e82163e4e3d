"""Cut a surface into patches around farthest-point centres."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud import ops
from pcloud.ops.structures import exportable
from pcloud.shapes.geometry.settings import GeometrySettings
from pcloud.shapes.geometry.surface import Surface, gather

RIM = 0.25  # a member counts in full until its fading weight falls below this


@exportable
class Patches(NamedTuple):
    """One stage. Indices point into the stage before: the points, or that stage's centres."""

    centres: Int[Tensor, "batch centres"]
    members: Int[Tensor, "batch centres neighbours"]  # the centre itself comes first
    weights: Float[Tensor, "batch centres neighbours"]  # fall to 0 at the rim, so ties do not count


@exportable
class Geometry(NamedTuple):
    """All that a model sees of a batch of clouds."""

    surface: Surface
    stages: list[Patches]

    def to(self, device: torch.device, non_blocking: bool = False) -> "Geometry":
        """The same geometry on another device."""
        stages = [Patches(*(part.to(device) for part in stage)) for stage in self.stages]
        return Geometry(self.surface.to(device, non_blocking), stages)


def patch(surface: Surface, settings: GeometrySettings, generator: torch.Generator | None = None) -> Geometry:
    """Sample each stage's centres and find their neighbours.

    Sampling starts from the first point in `prepare`'s order, which also settles ties, or, given a
    `generator`, from a random one. Every cloud gets the same number of centres, repeated if it has
    too few points, so its patches do not depend on the rest of the batch.
    """
    points = surface.points
    stages = []
    lengths: Tensor | None = surface.lengths
    for count, neighbours in zip(settings.centres, settings.neighbours, strict=True):
        if generator is None:
            priority = -torch.arange(points.shape[1]).expand(points.shape[:2])
        else:
            priority = torch.rand(points.shape[:2], generator=generator)
        centres = ops.farthest_points(points, count, lengths=lengths, priority=priority)
        near = ops.nearest_neighbours(points, centres, neighbours, settings.backend, lengths=lengths)
        members = torch.cat([centres[..., None], near.indices], -1)
        weights = torch.nn.functional.pad((near.weights / RIM).clamp(max=1), (1, 0), value=1.0)
        stages.append(Patches(centres, members, weights))
        points = gather(points, centres)
        lengths = None
    return Geometry(surface, stages)
