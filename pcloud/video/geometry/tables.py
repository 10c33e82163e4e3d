"""Find the surface that objects lie on, as each camera sees it."""

from typing import NamedTuple

import numpy as np

from pcloud.errors import InputError
from pcloud.video.geometry.settings import RgbdSettings

LEVEL = 0.01  # the bins in which the most common height is sought
FLATTEST = 0.001  # the least thickness of the table's pixels; noisy depth raises it
ROUGHEST = 0.05  # a thicker fit has found no surface
SEES = 0.1  # a camera with this share of its near pixels on the table gets its own plane
AROUND = np.exp(2j * np.pi * np.arange(64) / 64).view(float).reshape(-1, 2)
STRAYS = 0.002  # of the points at the table's height: the feet of what stands beside it
SAMPLE = 2000  # points that the table is fitted to


class Plane(NamedTuple):
    """`z = slope . (x, y) + level`."""

    slope: np.ndarray
    level: float
    thickness: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Of (..., 3) points above it."""
        return points @ np.r_[-self.slope, 1].astype(points.dtype) - self.level

    def own(self, points: np.ndarray) -> np.ndarray:
        """Those of (n, 3) points that lie in it."""
        return points[np.abs(self.heights(points)) <= self.thickness]

    def fitted(self, points: np.ndarray) -> "Plane":
        """The plane of those (n, 3) points that lie near this one."""
        plane = self._replace(thickness=max(self.thickness, LEVEL))
        for _ in range(3):
            if len(own := plane.own(points)) < 3:
                break
            middle = own.mean(0)
            slope = np.linalg.lstsq(own[:, :2] - middle[:2], own[:, 2] - middle[2], rcond=1e-3)[0]
            plane = Plane(slope, float(middle[2] - middle[:2] @ slope), 0)
            plane = plane._replace(thickness=max(FLATTEST, 5 * float(np.median(np.abs(plane.heights(own))))))
        return plane


class Table(NamedTuple):
    """A plane for each camera, since calibrations disagree by more than a flat object is high."""

    planes: list[Plane]
    outline: np.ndarray  # (len(AROUND),): how far it reaches in each direction

    @property
    def thickness(self) -> np.ndarray:
        """(C, 1, 1)."""
        return np.reshape([plane.thickness for plane in self.planes], (-1, 1, 1))

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Of (C, ..., 3) points above it."""
        return np.stack([plane.heights(own) for plane, own in zip(self.planes, points, strict=True)])

    def under(self, points: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """Whether it lies under each of (n, 3) points."""
        return ((points[:, :2] + heights[:, None] * self.planes[0].slope) @ AROUND.T <= self.outline).all(1)


def find_table(points: np.ndarray, valid: np.ndarray, places: np.ndarray, settings: RgbdSettings) -> Table:
    """Fit nearly level planes to the `valid` of (C, H, W, 3) points around the origin, seen from `places`."""
    every = int(valid.sum()) // SAMPLE + 1
    views = [own[mask][::every].astype(np.float64) for own, mask in zip(points, valid, strict=True)]
    views = [own[np.linalg.norm(own, axis=1) < settings.within] for own in views]
    if not len(near := np.concatenate(views)):
        raise InputError(
            f"no pixel lies within {settings.within:g} m of the robot; check the depth's unit, that poses "
            "lead from camera to world, and that the robot's points are in that world, in metres"
        )
    levels, counts = np.unique(np.rint(near[:, 2] / LEVEL), return_counts=True)
    level = LEVEL * levels[counts.argmax()] if settings.table is None else settings.table
    shared = Plane(np.zeros(2), level, LEVEL).fitted(near)
    if shared.thickness > ROUGHEST or (settings.table is None and (shared.heights(places) <= 0).all()):
        raise InputError(
            "no level surface lies below the cameras; turn the poses and the robot's points so that z is up, "
            "or set geometry.table to the table's height"
        )
    planes = []
    for own in views:
        plane = shared.fitted(own)
        seen = plane.thickness <= ROUGHEST and len(plane.own(own)) > SEES * max(len(own), SAMPLE / len(views))
        planes.append(plane if seen else shared)
    top = np.concatenate([plane.own(own) for plane, own in zip(planes, views, strict=True)])
    reach = (
        np.quantile(top[:, :2] @ AROUND.T, 1 - STRAYS, 0) if len(top) > 2 else np.full(len(AROUND), np.inf)
    )
    return Table(planes, reach)
