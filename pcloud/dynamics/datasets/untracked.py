"""Episodes from clouds whose points do not correspond, as a depth camera gives them."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pcloud.cloud import as_cloud
from pcloud.dynamics.datasets.assembly import assemble, check_size, robot_points
from pcloud.dynamics.geometry.clusters import clusters_of
from pcloud.errors import InputError
from pcloud.geometry.registration import Follower
from pcloud.geometry.voxels import voxelise
from pcloud.io.episodes import Episode
from pcloud.io.rgbd.values import check_positive

# In spacings:
FINENESS = 0.5  # the voxels to which clouds are thinned for registration
APART = 2.0  # points farther apart are of different objects
REACH = 3.0  # the most that a step may differ from the last
LEAST = 8  # voxels of an object; fewer are noise
BERTH = 4  # a point is the robot's if it is as near to one of the robot's as so many of the others are


def from_clouds(
    clouds: Iterable[Any],
    *,
    robot: ArrayLike | None = None,
    table: float | None = None,
    within: float = 1.0,
    spacing: float = 0.01,
    bending: float | None = None,
    dt: float | None = None,
) -> Episode:
    """Follow the objects of the first cloud through the others. Lengths are in metres, with z up.

    Args:
        clouds: T clouds or arrays in one world frame, of any sizes and in any order.
        robot: (T, D, 3) driven particles. The clouds' points among them are left out.
        table: the height of a level table. What is under it, or within a spacing above it, is left out.
        within: so is what lies farther than this from the middle of the robot's first points.
        spacing: between particles. It must be above the sensor's noise and the gaps between its points.
        bending: objects keep their shape over about this length; by default they are rigid.
        dt: the seconds between frames.

    Raises:
        InputError: the first cloud shows no object, or there are not as many clouds as frames of the robot.
    """
    for name, length in {"spacing": spacing, "within": within, "bending": bending}.items():
        check_positive(name, length, "a length in metres")
    driven = robot_points(robot)
    frames = _objects(clouds, driven, table, within, spacing)
    points = next(frames, np.empty((0, 3)))
    bodies = clusters_of(points, APART * spacing) if len(points) else np.empty(0, int)
    large = np.bincount(bodies)[bodies] >= LEAST
    if not large.any():
        raise InputError(
            "the first cloud shows no object; check that it is in metres, the table's height, and that the "
            f"spacing of {spacing:g} is above the gaps between its points"
        )
    points = points[large]
    bodies = np.unique(bodies[large], return_inverse=True)[1]
    kept = np.unique(voxelise(points, spacing).parents, return_index=True)[1]
    follower = Follower(points, bodies, spacing, bending)
    path = [points[kept], *(follower.follow(cloud, REACH * spacing)[kept] for cloud in frames)]
    return assemble(np.stack(path), bodies[kept], driven, table, spacing, dt)


def _objects(
    clouds: Iterable[Any], robot: np.ndarray | None, table: float | None, within: float, spacing: float
) -> Iterator[np.ndarray]:
    """Each cloud without the robot and the scenery, thinned."""
    for frame, values in zip(count(), clouds):
        cloud = as_cloud(values)
        points = cloud.points[cloud.finite]
        if table is not None:
            points = points[points[:, 2] > table + spacing]
        if robot is not None and frame >= len(robot):
            raise InputError(f"there are more clouds than the robot's {len(robot)} frames; give as many")
        if robot is not None and robot.shape[1] > BERTH:
            points = points[np.linalg.norm(points - robot[0].mean(0), axis=1) <= within]
            tree = KDTree(robot[frame])
            berths = tree.query(robot[frame], [BERTH + 1])[0][:, 0].clip(min=FINENESS * spacing)
            gaps, nearest = tree.query(points)
            points = points[gaps > berths[nearest]]
        thinned = voxelise(points, FINENESS * spacing).centres if len(points) else points
        check_size(len(thinned), spacing)
        yield thinned
