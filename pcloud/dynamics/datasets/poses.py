"""Episodes from objects' shapes and poses, as motion capture gives them."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from pcloud.cloud import as_cloud
from pcloud.dynamics.datasets.assembly import assemble, check_size, robot_points
from pcloud.errors import InputError, check_choice, error_context
from pcloud.geometry.meshes import sample_surface
from pcloud.geometry.voxels import voxelise
from pcloud.io import read
from pcloud.io.episodes import Episode
from pcloud.io.rgbd.calibration import as_poses
from pcloud.io.rgbd.values import as_numbers, check_positive

ORDERS = {"wxyz": [4, 5, 6, 3], "xyzw": [3, 4, 5, 6]}  # the columns of x, y, z and w
OVERSAMPLING = 8
LEAP = 10  # an object that moves so many times its size in a frame is likely in two units


def from_poses(
    shapes: Sequence[Any],
    poses: Sequence[ArrayLike],
    *,
    quaternions: str | None = None,
    robot: ArrayLike | None = None,
    table: float | None = None,
    spacing: float = 0.01,
    dt: float | None = None,
) -> Episode:
    """Particles on the surfaces of rigid objects, through T frames. Lengths are in metres, with z up.

    Args:
        shapes: for each object a mesh or a cloud in the object's own frame: a file, a `PointCloud` or points.
        poses: for each object (T, 4, 4) from that frame to the world, or (T, 7): a place and a quaternion.
        quaternions: their order, `wxyz` or `xyzw`. It has no default, since either gives a valid rotation.
        robot: (T, D, 3) driven particles, as `pcloud.sim.Robot` gives them.
        table: the height of a level table, which gets static particles.
        spacing: an object gets a particle in each cube of this size that its surface meets.
        dt: the seconds between frames.

    Raises:
        InputError: a pose is missing or is no rigid motion, or the objects differ in their frames' count.
    """
    check_positive("spacing", spacing, "the distance between particles")
    if isinstance(shapes, str | os.PathLike) or not hasattr(shapes, "__getitem__"):
        raise InputError("shapes and poses must be lists, with an entry for each object")
    if not 0 < len(shapes) == len(poses):
        raise InputError(
            f"there are {len(shapes)} shapes and {len(poses)} series of poses; give one for each"
        )
    paths = []
    for number, (shape, own) in enumerate(zip(shapes, poses, strict=True)):
        with error_context(f"object {number}"):
            motions = _matrices(own, quaternions)
            paths.append(_particles(shape, spacing) @ motions[:, :3, :3].mT + motions[:, None, :3, 3])
        size = np.linalg.norm(np.ptp(paths[-1][0], axis=0)) + spacing
        if (step := np.linalg.norm(np.diff(motions[:, :3, 3], axis=0), axis=1).max(initial=0)) > LEAP * size:
            warnings.warn(
                f"object {number} is {size:.2g} wide, but moves up to {step:.2g} in a frame; check that its "
                "poses are in metres too",
                stacklevel=2,
            )
    if len({len(path) for path in paths}) > 1:
        raise InputError(
            f"the objects have {[len(path) for path in paths]} poses; give each one in every frame"
        )
    bodies = np.repeat(np.arange(len(paths)), [path.shape[1] for path in paths])
    return assemble(np.concatenate(paths, 1), bodies, robot_points(robot), table, spacing, dt)


def _matrices(values: ArrayLike, quaternions: str | None) -> np.ndarray:
    poses = as_numbers("poses", values).astype(np.float64)
    if poses.ndim == 3 and len(poses):
        return as_poses(poses)
    if poses.shape[1:] != (7,) or not len(poses):
        raise InputError(f"poses are {poses.shape}; give (frames, 4, 4), or (frames, 7) with quaternions")
    check_choice("quaternions", quaternions, ORDERS)
    lengths = np.linalg.norm(poses[:, 3:], axis=1)
    if (lost := ~(np.isfinite(poses).all(1) & (abs(lengths - 1) < 0.1))).any():
        raise InputError(
            f"pose {lost.argmax()} is not a place and a unit quaternion; fill the gap, or end before it"
        )
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(poses[:, ORDERS[str(quaternions)]]).as_matrix()
    matrices[:, :3, 3] = poses[:, :3]
    return matrices


def _particles(shape: Any, spacing: float) -> np.ndarray:
    cloud = read(shape) if isinstance(shape, str | os.PathLike) else as_cloud(shape)
    points = cloud.points[cloud.finite]
    if not len(points):
        raise InputError("its shape has no finite point")
    sides = np.ptp(points, axis=0) / spacing + 1
    count = 2 * sides @ np.roll(sides, 1)  # on the surface of its box
    check_size(count, spacing)
    samples = sample_surface(cloud, round(OVERSAMPLING * count))
    points = points if samples is None else samples
    return points[np.unique(voxelise(points, spacing).parents, return_index=True)[1]]
