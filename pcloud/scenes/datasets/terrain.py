"""Other landscapes, densities and faults for a crop of an airborne survey."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pcloud.core import UNLABELLED
from pcloud.errors import InputError, check_share
from pcloud.scenes.datasets.crops import Labelled, joined
from pcloud.scenes.datasets.planting import plant_trees
from pcloud.scenes.datasets.relief import Random, breaks, frame, hills, levelled, log_uniform, parcels, pit
from pcloud.scenes.datasets.structures import erect_buildings, span_bridge
from pcloud.scenes.geometry import input_columns
from pcloud.scenes.standard import ASPRS, BRIDGE, BUILDING, GROUND, HIGH_NOISE, HIGH_VEGETATION, LOW_NOISE

CLUSTERED = 0.3  # the share of low returns that come as a patch, as a reflection in a facade does

LANDFORMS = (breaks, breaks, breaks, parcels, pit)  # each as likely
MISALIGNED = 0.25  # the share of crops whose flight strips disagree


@dataclass
class TerrainAugmentation:
    """It applies to surveys: scenes over 20 m wide that are not sweeps. Lengths are in metres.

    Classes are found by their names in the LAS standard, such as "ground" and "building".

    Args:
        share: the share of crops that it varies at all. 0 turns it off.
        density: those are thinned to a density in this range, in points a square metre. A scene that is
            then smaller than a crop is mirrored at its edges.
        relief: the share of them that is laid over hills. Roofs stay level.
        slope: the steepest mean slope, in degrees.
        waves: the shortest and the longest wave on it.
        broken: the share that gets steps, cliffs, terraces, embankments, ditches, walled plots or pits.
        steps: the lowest and the highest of those.
        noise: the largest standard deviation of the heights' noise. Flight strips disagree by up to twice it.
        outliers: the share that gets returns up to 40 m under the ground, and some far above it.
        buildings: the share that gets generated buildings. They take the colours and intensity of the
            ground, so use them for a model that reads neither.
        bridges: the share that gets a generated bridge, likewise.
        trees: the share that gets generated dense trees and hedges, likewise.
    """

    share: float = 0.5
    density: tuple[float, float] = (0.2, 25.0)
    relief: float = 0.7
    slope: float = 35.0
    waves: tuple[float, float] = (12.0, 250.0)
    broken: float = 0.55
    steps: tuple[float, float] = (1.0, 12.0)
    noise: float = 0.12
    outliers: float = 0.4
    buildings: float = 0.0
    bridges: float = 0.0
    trees: float = 0.0

    def __post_init__(self) -> None:
        for name in ("share", "relief", "broken", "outliers", "buildings", "bridges", "trees"):
            check_share(f"augmentation.terrain.{name}", getattr(self, name))
        for name in ("density", "waves", "steps"):
            least, most = getattr(self, name)
            if not 0 < least <= most < np.inf:
                raise InputError(
                    f"augmentation.terrain.{name} must rise from above zero, not be {least, most}"
                )
        if not (0 <= self.slope < 90 and 0 <= self.noise < np.inf):
            raise InputError("augmentation.terrain needs a slope from 0 to below 90, and no negative noise")

    def __call__(
        self, crop: Labelled, names: Mapping[int, str], inputs: Sequence[str], random: Random
    ) -> Labelled:
        """The crop in another landscape. Its labels are positions among `names`."""
        known = [name.casefold() for name in names.values()]
        ground, tree, building, bridge, low, high = (
            known.index(ASPRS[label]) if ASPRS[label] in known else None
            for label in (GROUND, HIGH_VEGETATION, BUILDING, BRIDGE, LOW_NOISE, HIGH_NOISE)
        )
        if ground is not None and bridge is not None and random.random() < self.bridges:
            crop = span_bridge(crop, ground, bridge, random)
        points = crop.scene.points.copy()
        places = points[:, :2]
        heights = np.zeros(len(points))
        if random.random() < self.relief:
            heights += hills(places, self.slope, self.waves, random)
        for _ in range(random.integers(1, 4) if random.random() < self.broken else 0):
            heights += LANDFORMS[random.integers(len(LANDFORMS))](places, self.steps, random)
        points[:, 2] += levelled(heights, places, crop.labels == building, random)
        crop = crop._replace(scene=crop.scene._replace(points=points))
        returns = input_columns(inputs).get("returns")
        if ground is not None and building is not None and random.random() < self.buildings:
            crop = erect_buildings(crop, ground, building, returns, random)
        if ground is not None and tree is not None and random.random() < self.trees:
            crop = plant_trees(crop, ground, tree, returns, random)
        crop.scene.points[:] += _errors(crop.scene.points, self.noise, random)
        if ground is not None and random.random() < self.outliers:
            crop = _with_outliers(crop, ground, low, high, random)
        return crop


def _errors(points: np.ndarray, noise: float, random: Random) -> np.ndarray:
    """A scanner's errors: in height, twice as large sideways, and between two flight strips that overlap."""
    errors = random.normal(0, noise * random.random() ** 2 * np.array([2, 2, 1]), points.shape)
    if random.random() < MISALIGNED:
        along, _ = frame(points, points[random.integers(len(points))], random.uniform(0, 2 * np.pi))
        overlap = along > 0 if random.random() < 0.4 else np.ones(len(points), bool)
        second = overlap & (random.random(len(points)) < random.uniform(0.3, 0.7))
        errors[second] += noise * random.uniform(-2, 2, 3)
    return errors


def _with_outliers(
    crop: Labelled, ground: int, low: int | None, high: int | None, random: Random
) -> Labelled:
    """Outliers are labelled as noise where that is a class, and else are not labelled."""
    floor = crop.take(crop.labels == ground)
    if len(floor.labels) == 0:
        return crop
    count = round(log_uniform((1, 50), random))
    rows = random.integers(len(floor.labels), size=count)
    depths = 2 * 20 ** random.random(count)
    if random.random() < CLUSTERED:
        places = floor.scene.points[:, :2]
        rows = np.argsort(np.abs(places - places[rows[0]]).sum(1))[: 3 * count]
        rows = random.choice(rows, count)
        depths = max(depths[0], 5) + random.normal(0, random.random(), count)
    elif random.random() < 0.3:
        depths[:3] = -random.uniform(60, 300, len(depths[:3]))
    outliers = floor.take(rows)
    outliers.scene.points[:, :2] += random.normal(0, 0.2, (count, 2))
    outliers.scene.points[:, 2] -= depths
    outliers.scene.inputs[:] = crop.scene.inputs[random.integers(len(crop.labels), size=count)]
    under, over = (UNLABELLED if label is None else label for label in (low, high))
    outliers.labels[:] = np.where(depths > 0, under, over)
    return joined(crop, outliers)
