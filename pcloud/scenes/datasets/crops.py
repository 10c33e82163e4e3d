"""Training crops: where they are cut from a scene, and how parts of others are joined to them."""

from typing import NamedTuple

import numpy as np

from pcloud.core import UNLABELLED
from pcloud.scenes.geometry import ScenePoints

SLOPE = 0.12  # what rises less than this over its floor is ground


class Labelled(NamedTuple):
    """Points, and each one's position among the classes or `UNLABELLED`."""

    scene: ScenePoints
    labels: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Labelled":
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
    return joined(crop.take(crop.scene.points[:, 0] <= seam), other.take(other.scene.points[:, 0] > seam))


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
    return joined(crop, cutout)


def joined(first: Labelled, second: Labelled) -> Labelled:
    """The points of both."""
    scene = ScenePoints(*map(np.concatenate, zip(first.scene, second.scene, strict=True)))
    return Labelled(scene, np.concatenate([first.labels, second.labels]))
