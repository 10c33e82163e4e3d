"""The changes that the invariance harness makes to a cloud."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

Random = np.random.Generator
# Takes (N, 3) float64 points. Returns new points, and the row that each of them came from.
Transform = Callable[[np.ndarray, Random], tuple[np.ndarray, np.ndarray]]

KEPT = 0.75  # the share of the points that resampling keeps
NOISE = 0.01  # its standard deviation, in radii of the cloud


def _radius(points: np.ndarray) -> float:
    return float(np.linalg.norm(points - points.mean(axis=0), axis=1).max())


def rotate(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """A rotation about the origin, uniform over all rotations."""
    return points @ Rotation.from_quat(random.normal(size=4)).as_matrix(), np.arange(len(points))


def translate(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """A shift of up to twice the cloud's radius along each axis."""
    return points + random.uniform(-2, 2, 3) * _radius(points), np.arange(len(points))


def scale(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """One factor from 0.1 to 10 for all axes."""
    return points * 10 ** random.uniform(-1, 1), np.arange(len(points))


def shuffle(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """The same points in another order."""
    rows = random.permutation(len(points))
    return points[rows], rows


def move_and_shuffle(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """A rotation, a translation and a shuffle together."""
    return shuffle(translate(rotate(points, random)[0], random)[0], random)


def resample(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """A random three quarters of the points."""
    rows = np.sort(random.permutation(len(points))[: int(np.ceil(KEPT * len(points)))])
    return points[rows], rows


def add_noise(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian noise of a hundredth of the cloud's radius."""
    return points + random.normal(0, NOISE * _radius(points), points.shape), np.arange(len(points))


# An invariant function must not notice these.
EXACT: dict[str, Transform] = {
    "rotation": rotate,
    "translation": translate,
    "shuffle": shuffle,
    "moved_and_shuffled": move_and_shuffle,
    "scale": scale,
}
# These change the shape a little, so they are reported but never judged.
INEXACT: dict[str, Transform] = {"resampling": resample, "noise": add_noise}
TRANSFORMS = EXACT | INEXACT
