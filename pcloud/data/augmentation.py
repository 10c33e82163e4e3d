"""Random changes to cached surfaces.

Mirroring, turning and shifting leave the graph as it is, so the cached spectrum stays exact and the
tangent planes turn along. Stretching is approximate: the points and their patches are stretched,
but the spectrum, the planes and an invariant model's axes remain those of the original shape.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from pcloud.errors import InputError
from pcloud.geometry import Surface


@dataclass
class Augmentation:
    """How each training shape is varied.

    Args:
        stretch: each axis is scaled by `exp(u)`, with u uniform within plus or minus this.
        shift: the largest shift along each axis, in radii of the shape.
        mirror: the axes that are mirrored half of the time, such as "xy".
        heading: the largest turn about z, in degrees.
        flip_signs: give each eigenvector a random sign; the sign rule does not survive resampling.
    """

    stretch: float = 0.25
    shift: float = 0.05
    mirror: str = "xy"
    heading: float = 0.0
    flip_signs: bool = True

    def __post_init__(self) -> None:
        if not set(self.mirror) <= set("xyz"):
            raise InputError(f"augmentation.mirror may hold only x, y and z, not {self.mirror!r}")

    def __call__(self, surface: Surface, generator: torch.Generator) -> Surface:
        batch = len(surface.points)

        def uniform(*shape: int) -> Tensor:
            return torch.rand(batch, *shape, generator=generator) * 2 - 1

        points = surface.points * (uniform(1, 3) * self.stretch).exp()
        radius = points.norm(dim=2, keepdim=True).amax(1, keepdim=True).clamp(min=1e-12)
        mirrored = torch.tensor([axis in self.mirror for axis in "xyz"]) & (uniform(1, 3) < 0)
        angle = torch.deg2rad(uniform() * self.heading)
        axes = torch.eye(3).repeat(batch, 1, 1)
        axes[:, 0, 0], axes[:, 0, 1] = angle.cos(), angle.sin()
        axes[:, 1, 0], axes[:, 1, 1] = -angle.sin(), angle.cos()
        surface = surface._replace(points=points / radius).turn(axes * torch.where(mirrored, -1, 1))

        flipped = (uniform(1, surface.spectrum.shape[-1]) < 0) & self.flip_signs
        return surface._replace(
            points=surface.points + uniform(1, 3) * self.shift,
            spectrum=surface.spectrum * torch.where(flipped, -1.0, 1.0),
        )
