"""Particles as fixed material points on the surfaces of a MuJoCo model."""

from dataclasses import dataclass, replace

import numpy as np

from pcloud.errors import InputError, check_count
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.sim import shapes
from pcloud.sim.engine import mujoco
from pcloud.sim.roles import gripper_bodies
from pcloud.sim.textures import Textures

# Kind, whether on a gripper, and share. By area alone the table would take nearly every particle.
SHARES = ((FREE, False, 0.5), (STATIC, False, 0.34), (DRIVEN, True, 0.13), (DRIVEN, False, 0.03))
MOST_ON_A_GEOM = 50_000
HIDDEN_GROUP = 3  # from this group on, MuJoCo draws no geoms: by custom they are collision shapes


@dataclass(frozen=True)
class Patch:
    """Particles on one geom or flex."""

    kind: int
    body: int
    color: np.ndarray  # (3,)
    local: np.ndarray  # (n, 3): coordinates in the geom's frame, or weights of a flex's vertices
    geom: int = -1
    vertices: np.ndarray | None = None  # (n, 3) ids, on a flex

    def positions(self, data: mujoco.MjData) -> np.ndarray:
        """(n, 3) in the world."""
        if self.vertices is not None:
            return np.einsum("nc,ncd->nd", self.local, data.flexvert_xpos[self.vertices])
        return self.local @ data.geom_xmat[self.geom].reshape(3, 3).T + data.geom_xpos[self.geom]

    def select(self, rows: np.ndarray | slice) -> "Patch":
        """Some of the particles."""
        vertices = None if self.vertices is None else self.vertices[rows]
        return replace(self, local=self.local[rows], vertices=vertices)


class Particles:
    """Exactly `count` independent samples, ordered by kind and surface; any random subset is a fair sample.

    `kinds` has a kind for each body; bodies of any other value get no particles.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        kinds: np.ndarray,
        count: int,
        rng: np.random.Generator,
        *,
        flexes: bool = True,
        textures: Textures | None = None,
    ) -> None:
        check_count("particles", count)
        surfaces = _rigid_surfaces(model, kinds) + (_soft_surfaces(model, data) if flexes else [])
        surfaces = [surface for surface in surfaces if len(surface.areas) and surface.areas[-1] > 0]
        grippers = gripper_bodies(model, kinds)
        groups = [
            (members, share)
            for kind, gripper, share in SHARES
            if (members := [s for s in surfaces if s.kind == kind and s.gripper(grippers) == gripper])
        ]
        if not groups:
            raise InputError("there is no surface to put particles on; give the bodies geoms")
        shares = np.cumsum([share for _, share in groups])
        counts = np.diff(np.ceil(shares / shares[-1] * count).astype(int), prepend=0)
        self._patches = [
            patch
            for (members, _), own in zip(groups, counts, strict=True)
            for patch in _scatter(model, data, members, own, rng)
        ]
        sizes = [len(patch.local) for patch in self._patches]
        self.kinds = np.repeat([patch.kind for patch in self._patches], sizes)
        self.bodies = np.repeat([patch.body for patch in self._patches], sizes)
        self.colors = np.repeat([patch.color for patch in self._patches], sizes, axis=0)
        if textures is not None:
            geoms = np.repeat([patch.geom for patch in self._patches], sizes)
            local = np.concatenate([patch.local for patch in self._patches])
            self.colors = textures.paint(self.colors, geoms, local)

    def positions(self, data: mujoco.MjData, kind: int | None = None) -> np.ndarray:
        """(n, 3) of all particles, or those of one kind, as `data` was last posed."""
        parts = [patch.positions(data) for patch in self._patches if kind in (None, patch.kind)]
        return np.concatenate([np.empty((0, 3)), *parts], dtype=np.float32)


class Surface:
    """The triangles of one geom, or of one flex with the ids of their corners."""

    def __init__(self, patch: Patch, corners: np.ndarray, *, cable_radius: float = 0) -> None:
        self.patch = patch
        self.kind = patch.kind
        self.corners = corners
        self.cable = cable_radius > 0
        first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
        areas = np.linalg.norm(np.cross(first, second), axis=1) / 2
        self.areas = np.cumsum(areas + 2 * np.pi * cable_radius * np.linalg.norm(first, axis=1))

    def gripper(self, grippers: np.ndarray) -> bool:
        """Whether it is on one of those bodies."""
        return self.patch.geom >= 0 and bool(grippers[self.patch.body])

    def sample(self, count: int, rng: np.random.Generator) -> Patch:
        """Uniformly by area."""
        faces = np.searchsorted(self.areas, rng.random(count) * self.areas[-1])
        weights = rng.dirichlet((1, 1, 1), count)
        if self.cable:
            weights[:, 0] = rng.random(count)
            weights[:, 1:] = (1 - weights[:, :1]) / 2
        if self.patch.vertices is not None:
            return replace(self.patch, local=weights, vertices=self.patch.vertices[faces])
        return replace(self.patch, local=np.einsum("nc,ncd->nd", weights, self.corners[faces]))


def dense_patches(model: mujoco.MjModel, kinds: np.ndarray, spacing: float) -> list[Patch]:
    """A particle for each square of that side, on every geom but planes of the bodies that are not free."""
    rng = np.random.default_rng(0)
    return [
        surface.sample(min(1 + int(surface.areas[-1] / spacing**2), MOST_ON_A_GEOM), rng)
        for surface in _rigid_surfaces(model, kinds)
        if surface.kind != FREE and len(surface.areas) and model.geom_rbound[surface.patch.geom] > 0
    ]


def _rigid_surfaces(model: mujoco.MjModel, kinds: np.ndarray) -> list[Surface]:
    colors = [shapes.rgba(model, *look) for look in zip(model.geom_rgba, model.geom_matid, strict=True)]
    opaque = np.array([color[3] > 0 for color in colors], bool)
    shown = opaque & (model.geom_group < HIDDEN_GROUP)
    # A moving body that has only collision shapes still takes part in the physics.
    welds = model.body_weldid[model.geom_bodyid]
    shown |= opaque & ~np.isin(welds, welds[shown])
    surfaces = []
    for geom in np.flatnonzero(shown).tolist():
        body = model.geom_bodyid[geom]
        if kinds[body] == FREE:  # a rope's links are one object
            body = np.argmax(model.body_treeid == model.body_treeid[body])
        patch = Patch(kinds[body], body, colors[geom][:3], np.empty((0, 3)), geom)
        surfaces.append(Surface(patch, shapes.triangles(model, geom)))
    return surfaces


def _soft_surfaces(model: mujoco.MjModel, data: mujoco.MjData) -> list[Surface]:
    surfaces = []
    for flex in range(model.nflex):
        ids = shapes.flex_triangles(model, flex)
        color = shapes.rgba(model, model.flex_rgba[flex], model.flex_matid[model.flex_elemadr[flex]])
        patch = Patch(FREE, model.nbody + flex, color[:3], np.empty((0, 3)), vertices=ids)
        radius = model.flex_radius[flex] * (model.flex_dim[flex] == 1)
        surfaces.append(Surface(patch, data.flexvert_xpos[ids], cable_radius=radius))
    return surfaces


def _scatter(
    model: mujoco.MjModel, data: mujoco.MjData, surfaces: list[Surface], count: int, rng: np.random.Generator
) -> list[Patch]:
    """Sample by area, and draw again for points that another part of the same object hides."""
    areas = np.array([surface.areas[-1] for surface in surfaces])
    solids = [surface.patch for surface in surfaces if surface.patch.geom >= 0]
    found: list[list[Patch]] = [[] for _ in surfaces]
    while count:
        drawn = rng.multinomial(2 * count + 16, areas / areas.sum())
        patches = [
            _exposed(model, data, surface.sample(own, rng), solids)
            for surface, own in zip(surfaces, drawn, strict=True)
        ]
        sizes = np.array([len(patch.local) for patch in patches])
        kept = rng.multivariate_hypergeometric(sizes, min(count, sizes.sum()))
        for own, patch, size in zip(found, patches, kept, strict=True):
            own += [patch.select(slice(size))] if size else []
        count -= kept.sum()
    return [patch for own in found for patch in own]


def _exposed(model: mujoco.MjModel, data: mujoco.MjData, patch: Patch, solids: list[Patch]) -> Patch:
    others = np.array([s.geom for s in solids if s.body == patch.body and s.geom != patch.geom], int)
    if not len(others):
        return patch
    gaps = np.linalg.norm(data.geom_xpos[others] - data.geom_xpos[patch.geom], axis=1)
    reach = np.where(model.geom_rbound > 0, model.geom_rbound, np.inf)  # a plane has no bound
    points = patch.positions(data)
    hidden = np.zeros(len(patch.local), bool)
    for geom in others[gaps < reach[others] + reach[patch.geom]]:
        hidden |= shapes.inside(
            model, geom, (points - data.geom_xpos[geom]) @ data.geom_xmat[geom].reshape(3, 3)
        )
    return patch.select(~hidden)
