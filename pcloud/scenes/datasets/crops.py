"""Training crops: where they are cut from a scene, and how parts of others are joined to them."""

from itertools import product
from typing import NamedTuple

import numpy as np

from pcloud.core import UNLABELLED
from pcloud.scenes.geometry import ScenePoints

SLOPE = 0.12  # what rises less than this over its floor is ground
SAMPLE = 4096  # shuffled rows that give the bounds of a scene
MOST_COPIES = 40  # of a scene, by area, in one crop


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


def thinned(whole: Labelled, count: int, random: np.random.Generator) -> Labelled:
    """`count` points of a scene whose rows are shuffled."""
    first = random.integers(len(whole.labels) - count + 1)
    return whole.take(slice(first, first + count))


def mirrored(
    whole: Labelled, each: int, centre: np.ndarray, count: int, random: np.random.Generator
) -> Labelled:
    """Thinned copies of `each` points, mirrored edge to edge until about `count` lie around the centre.

    Only a wide crop shows whether a plateau has walls all round, as a building has.
    """
    sample = whole.scene.points[:SAMPLE, :2]
    corner = sample.min(0)
    size = np.ptp(sample, axis=0)
    reach = np.sqrt(min(count / each, MOST_COPIES) * size.prod() / np.pi)
    first, last = ((centre[:2] - corner + side * reach) // size for side in (-1, 1))
    copies = []
    for place in product(*map(np.arange, first, last + 1)):
        points, inputs = (copy := thinned(whole, each, random)).scene
        within = np.where(np.mod(place, 2), corner + size - points[:, :2], points[:, :2] - corner)
        points = np.column_stack([corner + size * place + within, points[:, 2]])
        copies.append(Labelled(ScenePoints(points, inputs), copy.labels))
    return joined(*copies)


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


def joined(*parts: Labelled) -> Labelled:
    """The points of all."""
    scene = ScenePoints(*map(np.concatenate, zip(*(part.scene for part in parts), strict=True)))
    return Labelled(scene, np.concatenate([part.labels for part in parts]))
