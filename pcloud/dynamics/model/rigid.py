"""Rigid bodies that fall, bounce and slide on level ground: a contact solver whose constants are learned.

Projected Jacobi iterations find impulses with Coulomb friction. A small network gives each particle's
friction, restitution and softness from what does not change with the heading. Time is in frames.
"""

from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.linalg import cross
from torch.nn.utils.rnn import pad_sequence

from pcloud.core import Description
from pcloud.dynamics.geometry import Motion, ParticleSettings, State
from pcloud.dynamics.model.interlacer import InterlacerSettings
from pcloud.dynamics.model.particles import ParticleNetwork
from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC

GRAVITY = 9.81
ITERATIONS = 8
INPUTS, CONSTANTS = 13, 7
EAGER = 8  # a few shared constants must learn as fast as a layer of many weights
Vectors = Float[Tensor, "bodies n 3"]


class Bodies(NamedTuple):
    """The free particles of a batch, body by body."""

    rows: Tensor  # (free,) in the flattened batch
    free: int
    table: Tensor  # (bodies, n) the same rows, filled up with 0
    real: Tensor  # (bodies, n, 1)

    @property
    def frame(self) -> Self:
        """The integrator reads `rows` and `free` of a step's frame."""
        return self

    def mean(self, values: Tensor) -> Tensor:
        """(bodies, 1, c) over each body's particles."""
        return (values * self.real).sum(1, True) / self.real.sum(1, True)


class RigidBodies(ParticleNetwork):
    """Each cluster is a body. They meet the ground, and neither each other nor a robot."""

    architecture = "rigid-bodies"

    def __init__(self, settings: InterlacerSettings, geometry: ParticleSettings, motion: Motion) -> None:
        super().__init__(settings, geometry, motion)
        if geometry.ground != "z" or not geometry.pieces or motion.dimensions != 3 or not motion.dt:
            raise InputError(
                "network.rigid needs geometry.ground z, geometry.pieces, and 3-D episodes in metres with a dt"
            )
        width = settings.width
        self.contacts = nn.Sequential(
            nn.Linear(INPUTS, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, CONSTANTS),
        )
        for weight in self.contacts[-1].parameters():
            nn.init.zeros_(weight)
        self.constants = nn.Parameter(torch.zeros(CONSTANTS + 4))

    @classmethod
    def from_description(cls, description: Description) -> Self:
        settings = InterlacerSettings(**description["network"])
        return cls(settings, ParticleSettings(**description["geometry"]), Motion(**description["motion"]))

    def begin(self, state: State, clusters: Tensor) -> State:
        if (state.kinds == DRIVEN).any():
            raise InputError("a model of rigid bodies feels the ground alone; leave out the driven particles")
        if not (state.kinds == STATIC).any(1).all():
            raise InputError("a model of rigid bodies needs the ground; give a static particle at its height")
        return super().begin(state, clusters)

    def prepare_step(self, state: State, coming: Tensor, clusters: Tensor, seed: int) -> Bodies:
        rows = (state.kinds.flatten() == FREE).nonzero()[:, 0]
        count = state.kinds.shape[1]
        keys, order = (rows // count * count + clusters.to(rows).flatten()[rows]).sort(stable=True)
        sizes = keys.unique_consecutive(return_counts=True)[1]
        table = pad_sequence(list(rows[order].split(sizes.tolist())), batch_first=True)
        real = torch.arange(table.shape[1], device=rows.device) < sizes[:, None]
        return Bodies(rows[order], len(rows), table, real[..., None])

    def forward(self, state: State, coming: Tensor, bodies: Bodies) -> Float[Tensor, "free 3"]:
        with torch.autocast(coming.device.type, enabled=False):
            return self._steps(state, bodies)[bodies.real[..., 0]] * self.motion.extent

    def _steps(self, state: State, bodies: Bodies) -> Vectors:
        """Lengths are in the training bodies' radius."""
        assert state.ground is not None and self.motion.dt
        radius = self.motion.extent
        before, now = (state.history[:, frame].flatten(0, 1)[bodies.table] / radius for frame in (-2, -1))
        heights = now[..., 2:] - state.ground[bodies.table // state.kinds.shape[1], None] / radius
        steps = now - before
        arms = (now - bodies.mean(now)) * bodies.real
        velocity = bodies.mean(steps)
        # About the arms at half the step, a finite turn is exactly a cross product (Cayley).
        halfway = (arms - (steps - velocity) / 2) * bodies.real
        spin = bodies.mean(cross(halfway, steps - velocity)) @ torch.linalg.inv(_inertia(halfway, bodies))

        fall = GRAVITY * self.motion.dt**2 / radius
        shared, (hollow, weight, drag, rolling) = (EAGER * self.constants).split([CONSTANTS, 4])
        inputs = _inputs(heights, arms, steps / fall, velocity / fall, spin / fall, bodies)
        friction, bounce, offset, softness, recovery, onset, early = (
            shared + self.contacts(inputs) / 2
        ).split(1, 2)

        inertia = _inertia(arms, bodies) * (hollow / 2).exp() / 2
        turning = torch.linalg.inv(inertia)
        spin = spin * (1 - rolling / 200) - cross(spin, spin @ inertia) @ turning
        velocity = velocity * (1 - drag / 500) - now.new_tensor([0, 0, fall]) * (1 + weight / 20)

        # The least upward step of each particle: to reach the ground, to come out of it, or to bounce.
        gaps = heights + 0.015 + 0.025 * offset
        hits = (-(gaps + steps[..., 2:]) * 150 * onset.exp()).sigmoid()
        rebound = (
            0.15 * bounce.exp() * (-steps[..., 2:] - 2 * fall).relu() + gaps.relu() * (early - 1).sigmoid()
        )
        least = hits * rebound - torch.where(gaps > 0, gaps, gaps * (2 * recovery - 1).sigmoid())
        laws = least, 0.2 * friction.exp(), 0.3 * (2 * softness).exp()
        velocity, spin = _collide(velocity, spin, arms, turning, *laws, bodies.real)
        swing = cross(spin, arms)
        return velocity + (swing + cross(spin, swing) / 2) / (1 + spin.square().sum(2, True) / 4)

    def hidden_matrices(self) -> list[Tensor]:
        return [self.get_parameter("contacts.2.weight")]


def _inertia(arms: Vectors, bodies: Bodies) -> Float[Tensor, "bodies 3 3"]:
    """Of a unit mass. A little is added, so that a body of one or two particles has some too."""
    moments = arms.mT @ arms / bodies.real.sum(1, True)
    return (moments.diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-5) * torch.eye(
        3, device=arms.device
    ) - moments


def _inputs(
    heights: Tensor, arms: Vectors, steps: Vectors, velocity: Vectors, spin: Vectors, bodies: Bodies
) -> Float[Tensor, "bodies n 13"]:
    """Speeds are in what gravity adds in a frame."""
    sliding = (steps[..., :2].square().sum(2, True) + 1e-3).sqrt()
    way = steps[..., :2] / (sliding + 0.7)
    parts = [
        (25 * heights).tanh(),
        (steps[..., 2:] / 12).tanh(),
        (steps[..., 2:] / 2.5).tanh(),
        sliding / 16,
        (sliding / 2.5).tanh(),
        2 * arms[..., 2:],
        2 * (arms[..., :2] * way).sum(2, True),
        velocity[..., 2:] / 12,
        (velocity[..., :2] * way).sum(2, True) / 16,
        (spin.square().sum(2, True) + 1e-3).sqrt() / 14,
        spin[..., 2:].abs() / 10,
        8 * bodies.mean((-25 * heights).sigmoid()) - 1,
        cross(spin, arms)[..., 2:] / 12,
    ]
    return 6 * (torch.cat(torch.broadcast_tensors(*parts), 2) / 6).tanh()


def _collide(
    velocity: Vectors,
    spin: Vectors,
    arms: Vectors,
    turning: Tensor,
    least: Tensor,
    friction: Tensor,
    softness: Tensor,
    real: Tensor,
) -> tuple[Vectors, Vectors]:
    """The velocity and the spin after the ground's impulses. `turning` is the inverse of the inertia."""
    axes = torch.eye(3, device=arms.device).expand(*arms.shape, 3)
    levers = cross(arms[:, :, None], axes).flatten(1, 2)
    jacobian = torch.cat([axes.flatten(1, 2), levers], 2)
    response = torch.cat([axes.flatten(1, 2), levers @ turning], 2)
    up = arms.new_tensor([0, 0, 1])
    slips = velocity + cross(spin, arms) - least * up
    with torch.no_grad():  # a step that is short enough for all the contacts at once
        touching = ((2 - 100 * slips[..., 2:]).sigmoid() * real).sum(1, True).clamp(min=1)
        mobility = (jacobian * response).sum(2).view_as(arms).sum(2, True).amax(1, True) / 2 - 0.5
    rate = real / (mobility * (1 + touching) / 2 + softness)
    kept = 1 - rate * softness * up
    impulses = torch.zeros_like(arms)
    change = response.new_zeros(len(arms), 1, 6)
    for _ in range(ITERATIONS):
        along, normal = (kept * impulses - rate * (slips + (change @ jacobian.mT).view_as(arms))).split(2, 2)
        normal = normal.relu()
        share = (friction * normal * (along.square().sum(2, True) + 1e-9).rsqrt()).clamp(max=1)
        impulses = torch.cat([along * share, normal], 2)
        change = impulses.flatten(1)[:, None] @ response
    return velocity + change[..., :3], spin + change[..., 3:]
