"""Random changes to cached surfaces.

Mirroring, turning and shifting leave the graph as it is, so the cached spectrum stays exact and the
tangent planes turn along. Stretching is approximate: the points and their patches are stretched,
but the spectrum, the planes and an invariant model's axes remain those of the original shape.
A grafted part likewise keeps the spectrum and planes that it had in its own shape.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from pcloud.errors import InputError
from pcloud.shapes.datasets.sensor import Sensor
from pcloud.shapes.geometry import Surface


@dataclass
class Augmentation:
    """How each training shape is varied.

    Args:
        stretch: each axis is scaled by `exp(u)`, with u uniform within plus or minus this.
        shift: the largest shift along each axis, in radii of the shape.
        mirror: the axes that are mirrored half of the time, such as "xy".
        heading: the largest turn about z, in degrees.
        reorder: for an invariant model, whose axes go from thinnest to longest: if not 0, sort them
            again after stretching, with noise of this size on the logarithm of their variances.
        flip_signs: give each eigenvector a random sign; the sign rule does not survive resampling.
        graft: the share of shapes that have a part replaced by a part of another shape.
        sensor: what a depth sensor does to a shape, before all of the above.
    """

    stretch: float = 0.25
    shift: float = 0.05
    mirror: str = "xy"
    heading: float = 0.0
    reorder: float = 0.0
    flip_signs: bool = True
    graft: float = 0.0
    sensor: Sensor = field(default_factory=Sensor)

    def __post_init__(self) -> None:
        if not set(self.mirror) <= set("xyz"):
            raise InputError(f"augmentation.mirror may hold only x, y and z, not {self.mirror!r}")

    def __call__(self, surface: Surface, generator: torch.Generator) -> tuple[Surface, Tensor]:
        """The varied surfaces, and the share of each that now comes from the shape before it."""
        surface = self._move(surface, generator)
        if self.graft == 0:
            return surface, torch.zeros(len(surface.points))
        return self._graft(surface, generator)

    def _graft(self, surface: Surface, generator: torch.Generator) -> tuple[Surface, Tensor]:
        """Replace up to half of a shape, from one side, by the same side of its predecessor."""
        batch, rows = surface.points.shape[:2]
        chosen, size = torch.rand(2, batch, generator=generator)
        counts = (
            (chosen < self.graft) * size / 2 * torch.minimum(surface.lengths, surface.lengths.roll(1))
        ).long()
        depth = surface.points @ torch.randn(3, generator=generator)
        depth[torch.arange(rows) >= surface.lengths[:, None]] = torch.inf
        order = torch.from_numpy(depth.numpy().argsort()) + torch.arange(batch)[:, None] * rows
        taken = torch.arange(rows) < counts[:, None]
        targets = order[taken]
        sources = order.roll(1, 0)[taken]
        points, planes, spectrum = (
            flat.index_copy(0, targets, flat[sources]).unflatten(0, (batch, rows))
            for flat in (part.flatten(0, 1) for part in surface[:3])
        )
        return Surface(points, planes, spectrum, surface.lengths), counts / surface.lengths

    def _move(self, surface: Surface, generator: torch.Generator) -> Surface:
        batch = len(surface.points)

        def uniform(*shape: int) -> Tensor:
            return torch.rand(batch, *shape, generator=generator) * 2 - 1

        points = surface.points * (uniform(1, 3) * self.stretch).exp()
        radius = points.norm(dim=2, keepdim=True).amax(1, keepdim=True).clamp(min=1e-12)
        mirrored = torch.tensor([axis in self.mirror for axis in "xyz"]) & (uniform(1, 3) < 0)
        angle = torch.deg2rad(uniform() * self.heading)
        axes = torch.eye(3).repeat(batch, 1, 1)
        axes[:, 0, 0], axes[:, 0, 1] = angle.cos(), angle.sin()
        axes[:, 1, 0] = -angle.sin()
        axes[:, 1, 1] = angle.cos()
        if self.reorder:
            lengths = points.square().sum(1, keepdim=True).log()
            lengths += self.reorder * torch.randn(batch, 1, 3, generator=generator)
            axes = axes.gather(2, lengths.argsort(2).expand(-1, 3, -1))
        surface = surface._replace(points=points / radius).turn(axes * torch.where(mirrored, -1, 1))

        flipped = (uniform(1, surface.spectrum.shape[-1]) < 0) & self.flip_signs
        return surface._replace(
            points=surface.points + uniform(1, 3) * self.shift,
            spectrum=surface.spectrum * torch.where(flipped, -1.0, 1.0),
        )
