"""Training crops: where they are cut from a scene, and how they are varied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pcloud.core import UNLABELLED
from pcloud.errors import InputError
from pcloud.scenes.geometry import ScenePoints, input_columns

SLOPE = 0.12  # what rises less than this over its floor is ground


class Labelled(NamedTuple):
    """Points, and each one's position among the classes or `UNLABELLED`."""

    scene: ScenePoints
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> "Labelled":
        """Some of the rows."""
        return Labelled(self.scene.take(rows), self.labels[rows])


def choose_centre(whole: Labelled, balance: float, random: np.random.Generator) -> int:
    """The row of a labelled point. With `balance` 0 any is as likely; with 1, any class."""
    counts = np.bincount(whole.labels - UNLABELLED)[1:]
    if not counts.any():
        return int(random.integers(len(whole.labels)))
    chances = np.where(counts, counts ** (1.0 - balance), 0)
    label = random.choice(len(counts), p=chances / chances.sum())
    return int(random.choice(np.flatnonzero(whole.labels == label)))


def cut(whole: Labelled, centre: np.ndarray, count: int) -> Labelled:
    """The `count` points nearest to a vertical line, which becomes the z axis."""
    x, y = (whole.scene.points[:, axis] - centre[axis] for axis in (0, 1))
    rows = np.argpartition(x * x + y * y, count)[:count] if count < len(x) else np.arange(len(x))
    crop = whole.take(np.sort(rows))
    crop.scene.points[:] -= centre
    return crop


def graft(crop: Labelled, other: Labelled, random: np.random.Generator) -> Labelled:
    """One side of each of two crops, with their ground made level along the seam."""
    seam = np.quantile(crop.scene.points[:, 0], random.uniform(0.3, 0.8))
    other.scene.points[:, 0] += seam - np.median(other.scene.points[:, 0])
    floors = []
    for points in (crop.scene.points, other.scene.points):
        gaps = np.abs(points[:, 0] - seam)
        floors.append(np.quantile(points[gaps <= np.quantile(gaps, 0.2), 2], 0.1))
    other.scene.points[:, 2] += floors[0] - floors[1]
    return _joined(crop.take(crop.scene.points[:, 0] <= seam), other.take(other.scene.points[:, 0] > seam))


def paste(crop: Labelled, other: Labelled, reach: float, random: np.random.Generator) -> Labelled:
    """Copy what stands at the middle of `other`, the points of one class, onto the ground of the crop."""
    near = np.linalg.norm(other.scene.points[:, :2], axis=1) < reach
    label = other.labels[np.linalg.norm(other.scene.points, axis=1).argmin()]
    cutout = other.take((other.labels == label) & near)
    if label == UNLABELLED or len(cutout.labels) == 0:
        return crop
    floor = np.quantile(other.scene.points[near, 2], 0.03)
    if np.quantile(cutout.scene.points[:, 2], 0.75) - floor < SLOPE * reach:
        return crop  # a patch of the ground itself
    points = crop.scene.points
    place = points[random.integers(len(points)), :2]
    near = np.abs(points[:, :2] - place).max(1) < reach
    cutout.scene.points[:] += [*place, np.quantile(points[near, 2], 0.03) - floor]
    return _joined(crop, cutout)


def _joined(first: Labelled, second: Labelled) -> Labelled:
    scene = ScenePoints(*map(np.concatenate, zip(first.scene, second.scene, strict=True)))
    return Labelled(scene, np.concatenate([first.labels, second.labels]))


@dataclass
class SceneAugmentation:
    """How each crop is varied. It is always turned to any heading, and mirrored half of the time.

    Args:
        stretch: x and y are scaled by `exp(u)`, with u uniform within plus or minus this.
        rise: the same for z. Keep it small if classes are defined by height.
        tilt: the standard deviation of a tilt, in degrees.
        thin: half of the crops lose up to this share of their points, as if scanned more sparsely.
        forget: the share of crops that lose an input such as intensity, so that files without it work.
        shift: the standard deviation of an offset to a crop's intensity and colours, which are of size 1.
        graft: the share of crops that have one side replaced by a side of another crop.
        paste: how many groups of points of one class are copied into each crop from elsewhere.
    """

    stretch: float = 0.15
    rise: float = 0.05
    tilt: float = 1.0
    thin: float = 0.6
    forget: float = 0.1
    shift: float = 0.15
    graft: float = 0.5
    paste: int = 3

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            share = name in ("thin", "forget", "graft")
            if not 0 <= value <= (1 if share else np.inf):
                raise InputError(
                    f"augmentation.{name} must be {'from 0 to 1' if share else '0 or more'}, not {value}"
                )

    def kept_share(self, random: np.random.Generator) -> float:
        """How much of the next crop's area is to survive thinning."""
        return max(0.05, 1 - self.thin * max(0.0, random.uniform(-1, 1)))

    def __call__(self, crop: Labelled, inputs: Sequence[str], random: np.random.Generator) -> Labelled:
        """The crop moved, and its inputs disturbed."""
        scales = np.exp(random.uniform(-1, 1, 3) * [self.stretch, self.stretch, self.rise])
        scales[0] *= random.choice([-1, 1])
        angles = [random.uniform(0, 360), *random.normal(0, self.tilt, 2)]
        turn = Rotation.from_euler("zxy", angles, degrees=True).as_matrix()
        points = crop.scene.points @ (turn * scales).T
        values = crop.scene.inputs.copy()
        for name, columns in input_columns(inputs).items():
            own = values[:, columns]
            if name in ("intensity", "colors"):
                own[:, 1:] += own[:, :1] * random.normal(0, self.shift, own.shape[1] - 1)
            if name != "sensor" and random.random() < self.forget:
                own[:] = 0
        return Labelled(ScenePoints(points, values), crop.labels)
