"""RGB-D cameras that cast rays, so that they need no OpenGL."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcloud.errors import check_counts
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.sim import shapes
from pcloud.sim.engine import mujoco
from pcloud.sim.particles import HIDDEN_GROUP
from pcloud.sim.roles import body_kinds
from pcloud.sim.textures import Textures

FAN = np.radians(28)  # the outermost cameras stand this far to each side of the front, which is -y
ELEVATION = np.radians(45)
JITTER = np.radians(8)
LIGHT = np.array([0.3, -0.45, 0.84])
AMBIENT = 0.45
HALF_VIEW = np.sin(np.arctan(0.5))  # the radius of the largest ball in view, over its distance
MARGIN = 0.05  # metres of room for objects to move in
DRAWN = (np.arange(mujoco.mjNGROUP) < HIDDEN_GROUP).astype(np.uint8)


class Shot(NamedTuple):
    """One frame of all cameras."""

    colors: np.ndarray  # (C, H, W, 3) bytes
    depths: np.ndarray  # (C, H, W) metres along z, or 0 where there is nothing
    kinds: np.ndarray  # (C, H, W); static where there is nothing


class Cameras:
    """Square cameras on an arc around `target`, each set a little off by `rng`. They see 53 degrees.

    Attributes:
        intrinsics: (C, 3, 3).
        poses: (C, 4, 4) from camera to world.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        count: int = 2,
        size: int = 128,
        rng: np.random.Generator | None = None,
        *,
        target: ArrayLike = (0, 0, 0),
        distance: float = 0.75,
        textures: Textures | None = None,
    ) -> None:
        check_counts("", cameras=count, size=size)
        jitter = np.zeros((3, count)) if rng is None else rng.uniform(-1, 1, (3, count))
        around = FAN * np.linspace(-1, 1, count) * (count > 1) + JITTER * jitter[0]
        above = ELEVATION + JITTER * jitter[1]
        middle = (size - 1) / 2
        ahead = -np.stack([np.sin(around) * np.cos(above), -np.cos(around) * np.cos(above), np.sin(above)], 1)
        right = np.stack([np.cos(around), np.sin(around), 0 * around], 1)
        places = np.asarray(target) - ahead * distance * (1 + 0.05 * jitter[2, :, None])
        self.poses = np.tile(np.eye(4), (count, 1, 1))
        self.poses[:, :3] = np.stack([right, np.cross(ahead, right), ahead, places], 2)
        self.intrinsics = np.tile([[size, 0, middle], [0, size, middle], [0, 0, 1.0]], (count, 1, 1))

        x, y = np.meshgrid(*[(np.arange(size) - middle) / size] * 2)
        rays = np.stack([x, y, np.ones_like(x)], 2)
        self._cosines = 1 / np.linalg.norm(rays, axis=2)
        self._rays = np.einsum("cij,hwj->chwi", self.poses[:, :3, :3], rays * self._cosines[..., None])
        # What a ray can hit: the geoms, then the flexes, and last, at -1, nothing.
        looks = [
            *zip(model.geom_rgba, model.geom_matid, strict=True),
            *zip(model.flex_rgba, model.flex_matid[model.flex_elemadr], strict=True),
        ]
        colors = np.array([*(shapes.rgba(model, *look) for look in looks), np.zeros(4)])
        kinds = np.r_[body_kinds(model)[model.geom_bodyid], np.full(model.nflex, FREE), STATIC]
        self._model = model
        self._textures = textures
        self._colors = colors[:, :3]
        self._kinds = kinds.astype(np.uint8)
        self._flexes = np.flatnonzero((model.flex_group < HIDDEN_GROUP) & (colors[model.ngeom : -1, 3] > 0))

    def shoot(self, data: mujoco.MjData) -> Shot:
        """What the cameras see as `data` was last posed. Like MuJoCo, they skip groups 3 and above."""
        hits = np.empty(self._rays.shape[:3], np.int32)
        ranges = np.empty(self._rays.shape[:3])
        normals = np.zeros(self._rays.shape)
        for camera, rays in enumerate(self._rays.reshape(len(hits), -1, 3)):
            origin = self.poses[camera, :3, 3].copy()
            found = [array[camera].ravel() for array in (hits, ranges, normals)]
            mujoco.mj_multiRay(
                self._model, data, origin, rays.ravel(), DRAWN, True, -1, *found, len(rays), mujoco.mjMAXVAL
            )
            for flex in self._flexes.tolist():
                for ray, distance, normal in _flex_hits(self._model, data, flex, origin, rays):
                    pixel = camera, *divmod(ray, hits.shape[2])
                    if not 0 <= ranges[pixel] < distance:
                        hits[pixel] = self._model.ngeom + flex
                        ranges[pixel] = distance
                        normals[pixel] = normal
        shades = AMBIENT + (1 - AMBIENT) * (normals @ LIGHT).clip(0, 1)
        paints = self._colors[hits]
        if self._textures is not None:
            loose = (self._kinds[hits] == FREE) & (hits < self._model.ngeom)
            places = (self.poses[:, None, None, :3, 3] + ranges[..., None] * self._rays)[loose]
            geoms = hits[loose]
            local = np.einsum(
                "nd,nde->ne", places - data.geom_xpos[geoms], data.geom_xmat[geoms].reshape(-1, 3, 3)
            )
            paints[loose] = self._textures.paint(paints[loose], geoms, local)
        colors = np.rint(255 * shades[..., None] * paints).astype(np.uint8)
        return Shot(colors, (ranges.clip(min=0) * self._cosines).astype(np.float32), self._kinds[hits])


def aim(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[np.ndarray, float]:
    """A target and a distance from which all that can move is in view, as `data` was last posed."""
    kinds = body_kinds(model)[model.geom_bodyid]
    moving = kinds != STATIC
    centres = np.r_[data.geom_xpos[moving], data.flexvert_xpos]
    radii = np.r_[model.geom_rbound[moving], np.zeros(model.nflexvert)]
    if not len(centres):
        return model.stat.center.copy(), model.stat.extent / 2 / HALF_VIEW
    if DRIVEN not in kinds:  # without a robot nothing has settled, so take in where it will land
        centres = np.r_[centres, centres * [1, 1, 0]]
        radii = np.r_[radii, radii]
    target = ((centres - radii[:, None]).min(0) + (centres + radii[:, None]).max(0)) / 2
    return target, ((np.linalg.norm(centres - target, axis=1) + radii).max() + MARGIN) / HALF_VIEW


def _flex_hits(
    model: mujoco.MjModel, data: mujoco.MjData, flex: int, origin: np.ndarray, rays: np.ndarray
) -> Iterator[tuple[int, float, np.ndarray]]:
    """Each unit ray that hits a flex, its range, and the normal on the side that it hits.

    MuJoCo casts one ray at a time at a flex, so only those that pass through its bounding sphere are tried.
    """
    offsets = data.flexvert_xpos[model.flex_vertadr[flex] :][: model.flex_vertnum[flex]] - origin
    centre = offsets.mean(0)
    cable = bool(model.flex_dim[flex] == 1)
    radius = np.linalg.norm(offsets - centre, axis=1).max() + model.flex_radius[flex]
    for ray in np.flatnonzero(np.linalg.norm(np.cross(rays, centre), axis=1) <= radius).tolist():
        normal = np.zeros(3)
        # The outer layer's faces, or a cable's edges. The skin would add a tube around every edge.
        distance = mujoco.mj_rayFlex(
            model, data, 0, False, cable, True, False, flex, origin, rays[ray], None, normal
        )
        if distance >= 0:
            yield ray, distance, -normal if normal @ rays[ray] > 0 else normal
