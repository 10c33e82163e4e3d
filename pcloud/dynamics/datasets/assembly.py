"""Put objects, a robot and a table together as an episode."""

import numpy as np
from numpy.typing import ArrayLike

from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC, Episode
from pcloud.io.rgbd.values import as_numbers
from pcloud.io.rgbd.video import as_robot

TABLE_SPACING = 2  # in the objects' spacings
TABLE_MARGIN = 5  # likewise: how far the table reaches beyond their paths
MOST_PARTICLES = 1_000_000


def robot_points(robot: ArrayLike | None) -> np.ndarray | None:
    """(T, D, 3), checked."""
    if robot is None:
        return None
    points = as_numbers("robot", robot)
    return as_robot(points, len(np.atleast_1d(points)))


def check_size(count: float, spacing: float) -> None:
    """Refuse lengths that must be in another unit than `spacing`."""
    if not count <= MOST_PARTICLES:
        raise InputError(
            f"a spacing of {spacing:g} would give {count:.2g} particles; check that all lengths are in metres"
        )


def assemble(
    free: np.ndarray,
    bodies: np.ndarray,
    robot: np.ndarray | None,
    table: float | None,
    spacing: float,
    dt: float | None,
) -> Episode:
    """(T, n, 3) free particles of (n,) bodies; then a level grid under their paths; then the robot's."""
    robot = np.empty((len(free), 0, 3)) if robot is None else as_robot(robot, len(free))
    grid = np.empty((0, 3))
    if table is not None:
        low = free.min((0, 1))[:2] - TABLE_MARGIN * spacing
        high = free.max((0, 1))[:2] + TABLE_MARGIN * spacing
        step = TABLE_SPACING * spacing
        check_size(np.prod((high - low) / step), spacing)
        axes = np.meshgrid(np.arange(low[0], high[0], step), np.arange(low[1], high[1], step), [table])
        grid = np.stack(axes, -1).reshape(-1, 3)
    positions = np.concatenate([free, np.broadcast_to(grid, (len(free), *grid.shape)), robot], 1)
    counts = [len(bodies), len(grid), robot.shape[1]]
    others = np.repeat(bodies.max() + np.array([1, 2]), counts[1:])
    return Episode(positions, np.repeat([FREE, STATIC, DRIVEN], counts), bodies=np.r_[bodies, others], dt=dt)
