"""What a token feels of the matter and the tools around it, at several scales, wherever the scene lies.

Lengths are in gaps between tokens, and z is up. Each token sees all in a frame of its own, turned about z so
that x points where the tools near it are heading. The network then need not learn each heading apart.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from pcloud.ops.grid import Grid, grid_around

FIELD_CHANNELS = 32  # for each scale: eight fields, each with its slopes along three axes
FINER = 5.5  # how much more a scale counts than the next coarser one, for the heading


class Scale(NamedTuple):
    """A grid around the tokens."""

    grid: Grid
    mass: Float[Tensor, "nodes 1"]  # of all tokens
    full: float  # what a node within the matter has of that


class Fields(NamedTuple):
    """Rows are the tokens of the flattened batch."""

    values: list[Float[Tensor, "rows 32"]]
    headings: Float[Tensor, " rows"]
    scales: list[Scale]


def fields_of(
    centres: Float[Tensor, "batch tokens 3"],
    shares: Float[Tensor, "rows 2"],
    velocities: Float[Tensor, "rows 3"],
    pushes: Float[Tensor, "rows 3"],
    cells: list[float],
    steady: bool,
) -> Fields:
    """The density and velocity of what is free, and the presence and coming step of what is driven.

    Args:
        centres: the tokens' places.
        shares: how much of each is free, and how much driven.
        velocities: their last steps, in typical ones.
        pushes: their coming steps.
        cells: of the grids, from fine to coarse.
        steady: give the headings no gradient, which is cheaper.
    """
    free, driven = shares.split(1, 1)
    values = torch.cat([free * velocities, driven * pushes, shares], 1)
    scenes = torch.arange(len(centres), device=centres.device).repeat_interleave(centres.shape[1])
    scales, nodes = [], []
    for cell in cells:
        grid = grid_around(centres.flatten(0, 1) / cell, scenes)
        momentum, push, mass, tool = grid.scatter(values).split([3, 3, 1, 1], 1)
        full = 0.25 * cell**2 * min(cell, 4)  # a coarse cell is deeper than most layers of matter
        saturation = 3 / (tool + 0.1 * cell**2)  # so it hardly matters how densely a tool is sampled
        velocity, push = 2 * momentum / (mass + 0.01), push * saturation
        scalars = velocity[:, 2:], push[:, 2:], mass / (0.5 * full + 0.25 * mass), tool * saturation
        nodes.append(torch.cat([velocity[:, :2], push[:, :2], *scalars], 1))
        scales.append(Scale(grid, mass + tool, full))

    with torch.set_grad_enabled(torch.is_grad_enabled() and not steady):
        way = values.new_tensor(0.0)
        for scale, own in zip(scales, nodes, strict=True):
            way = FINER * way + scale.grid.interpolate(own[:, 2:4])
        headings = torch.atan2(way[:, 1], way[:, 0] + 1e-3)
    # As complex numbers, the horizontal pairs turn in one product, and the others are multiplied by 1.
    pairs = (torch.arange(FIELD_CHANNELS // 2, device=centres.device) % 4 < 2).to(values)
    turns = torch.complex(1 + (headings.cos() - 1)[:, None] * pairs, -headings.sin()[:, None] * pairs)
    gathered = (scale.grid.gather(own, headings) for scale, own in zip(scales, nodes, strict=True))
    turned = [
        torch.view_as_real(torch.view_as_complex(own.view(len(own), -1, 2)) * turns) for own in gathered
    ]
    return Fields([own.flatten(1) for own in turned], headings, scales)


def turned(vectors: Float[Tensor, "*many 3 n"], headings: Float[Tensor, " n"]) -> Float[Tensor, "*many 3 n"]:
    """Vectors, which are columns, in the frames of those headings."""
    x, y, z = vectors.unbind(-2)
    cosines, sines = headings.cos(), headings.sin()
    return torch.stack([cosines * x + sines * y, cosines * y - sines * x, z], -2)
