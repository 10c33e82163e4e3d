"""Generated buildings and bridges, set into a crop of a real survey as a scanner above would see them."""

from typing import NamedTuple

import numpy as np

from pcloud.scenes.datasets.crops import Labelled, joined
from pcloud.scenes.datasets.relief import Random, Range, frame, log_uniform

FEWEST_ON_GROUND = 3  # points under a building, to say how high it stands
STEEPEST_SITE = 10.0  # metres of fall under a building
SUNK = 1.0  # metres into the hillside at most; a roof that meets it could not be told from a terrace
OVERHANG = 3.0  # metres that a tree reaches over a roof


class Style(NamedTuple):
    """A kind of building. Lengths are in metres."""

    width: Range
    elongation: Range
    eaves: Range
    flat: float  # the share with a flat roof
    wings: int  # at most


STYLES = (
    Style((2.5, 5), (1, 2), (2.2, 3), 0.6, 1),  # sheds and garages
    Style((6, 13), (1, 2), (2.3, 7), 0.25, 3),  # houses
    Style((10, 18), (1.5, 6), (6, 25), 0.5, 4),  # blocks, which may enclose a yard
    Style((20, 80), (1, 2.5), (3.5, 14), 0.7, 4),  # halls
)


class Wing(NamedTuple):
    """A rectangle under one roof."""

    centre: np.ndarray
    angle: float
    length: float
    width: float
    eaves: float  # over the building's floor


def erect_buildings(
    crop: Labelled, ground: int, building: int, returns: slice | None, random: Random
) -> Labelled:
    """The crop with a town of some style on up to a third of it. `returns` are that input's columns."""
    places = crop.scene.points[:, :2]
    area = np.ptp(places, axis=0).prod() * np.pi / 4
    styles = random.dirichlet([0.3, 1.0, 0.6, 0.5])
    street = random.uniform(0, np.pi)
    free = area * random.uniform(0.03, 0.35)
    for _ in range(25):
        style = STYLES[random.choice(len(STYLES), p=styles)]
        angle = street + random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
        wings = _plan(style, places[random.integers(len(places))], angle, random)
        if (footprint := wings[0].length * wings[0].width) < min(2 * free, area / 2):
            free -= footprint
            crop = _erect(crop, wings, style, ground, building, returns, random)
    return crop


def span_bridge(crop: Labelled, ground: int, bridge: int, random: Random) -> Labelled:
    """Cut a valley through the crop, or raise a causeway on it, and leave a deck across the gap."""
    points, labels = crop.scene.points.copy(), crop.labels.copy()
    centre = points[random.integers(len(points))] / 2
    angle = random.uniform(0, np.pi)
    along, across = frame(points, centre, angle)
    height = random.uniform(3, 11)
    half_span, half_width = log_uniform((3, 30), random), log_uniform((1.5, 10), random)
    gap = (half_span - np.abs(along + across * random.normal(0, 0.3))) / (
        height * log_uniform((0.1, 2), random)
    )
    depth = height * (gap + 1).clip(0, 1)
    deck = np.abs(across) < half_width
    if random.random() < 0.5:
        sides = ((half_width - np.abs(across)) / (height * log_uniform((0.3, 2), random)) + 1).clip(0, 1)
        ramps = (1 - (np.abs(along) - half_span - height) / (height * random.uniform(8, 30))).clip(0, 1)
        points[:, 2] += ramps * np.where(deck, height, sides * (height - depth))
    else:
        points[:, 2] -= np.where(deck, 0, depth)
    spanning = deck & (depth > 1)
    standing = spanning & (labels != ground)
    if standing.all():
        return crop
    labels[spanning] = bridge
    return Labelled(crop.scene._replace(points=points), labels).take(~standing)


def _plan(style: Style, centre: np.ndarray, angle: float, random: Random) -> list[Wing]:
    """Each wing starts at a random place along the last, at right angles to it."""
    width = log_uniform(style.width, random)
    eaves = log_uniform(style.eaves, random)
    wings = [Wing(centre, angle, width * log_uniform(style.elongation, random), width, eaves)]
    for _ in range(random.integers(style.wings)):
        last = wings[-1]
        length = wings[0].length * random.uniform(0.3, 1)
        along = last.length / 2 * np.clip(random.normal(0, 1), -0.9, 0.9)
        across = length * random.uniform(-0.5, 0.5)
        cos, sin = np.cos(last.angle), np.sin(last.angle)
        centre = last.centre + np.array([along * cos - across * sin, along * sin + across * cos])
        own = max(style.eaves[0], eaves * random.choice([1, random.uniform(0.4, 1.4)]))
        wings.append(Wing(centre, last.angle + np.pi / 2, length, width * random.uniform(0.4, 1), own))
    return wings


def _roof(places: np.ndarray, wing: Wing, flat: bool, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """The roof's height over the floor, and how far each place lies within the walls."""
    along, across = frame(places, wing.centre, wing.angle)
    from_ends, from_sides = wing.length / 2 - np.abs(along), wing.width / 2 - np.abs(across)
    within = np.minimum(from_ends, from_sides)
    if flat:
        rise = (within < 0.4) * random.choice([0, random.uniform(0.2, 1)]) + across * random.normal(0, 0.03)
    else:
        bay = wing.width / max(1, round(wing.width / random.uniform(8, 50)))
        gabled = bay / 2 - np.abs((across + wing.width / 2) % bay - bay / 2)
        pitch = min(random.uniform(0.15, 1.1), 12 / bay)
        rise = pitch * (np.minimum(gabled, from_ends) if random.random() < 0.5 else gabled)
    for _ in range(random.integers(2 + int(wing.width / 8))):  # chimneys, dormers and machinery
        x, y = random.uniform(-0.4, 0.4, 2) * (wing.length, wing.width)
        size = random.uniform(0.3, 0.5 + wing.width / 10, 2)
        rise = rise + ((np.abs(along - x) < size[0]) & (np.abs(across - y) < size[1])) * random.uniform(
            0.4, 2.5
        )
    return np.where(within > 0, wing.eaves + rise, -np.inf), within


def _erect(
    crop: Labelled,
    wings: list[Wing],
    style: Style,
    ground: int,
    building: int,
    returns: slice | None,
    random: Random,
) -> Labelled:
    points, inputs = crop.scene
    reach = max(np.abs(wing.centre - wings[0].centre).max() + wing.length + wing.width for wing in wings)
    along, across = frame(points, wings[0].centre, 0)
    rows = np.flatnonzero((np.abs(along) < reach) & (np.abs(across) < reach))
    flat = random.random() < style.flat
    roof, within = np.max([_roof(points[rows], wing, flat, random) for wing in wings], axis=0)
    rows, roof, within = (values[within > 0] for values in (rows, roof, within))
    z = points[rows, 2]
    on_ground = crop.labels[rows] == ground
    last = inputs[rows, returns.stop - 1] == 0 if returns else np.ones(len(rows), bool)
    if (on_ground & last).sum() < FEWEST_ON_GROUND or np.ptp(z[on_ground]) > STEEPEST_SITE:
        return crop
    floor = z[on_ground].max() - random.uniform(0, min(np.ptp(z[on_ground]), SUNK))
    roof += floor + random.normal(0, random.uniform(0.01, 0.05), len(rows))
    # A pulse ends on the roof. What stands higher is felled, but for other roofs and overhanging branches.
    above = (z > roof) & ((crop.labels[rows] == building) | (within < OVERHANG * random.random()))
    hit = last & ~above
    # A slanting pulse now and then meets a wall, and one that grazes the eaves returns twice.
    walls = hit & (within < 0.3) & (random.random(len(rows)) < random.uniform(0, 0.5))
    roof[walls] = floor + (roof[walls] - floor) * random.uniform(0.15, 1, walls.sum())
    covered = crop.take(rows[hit])
    covered.scene.points[:, 2] = roof[hit]
    covered.labels[:] = building
    if returns:
        echoes = covered.scene.inputs[:, returns]
        echoes[:, 1] = 0
        echoes[:, 2] = echoes[:, 0] * (random.random(len(echoes)) < np.where(within[hit] < 0.3, 0.4, 0.01))
    kept = np.ones(len(points), bool)
    kept[rows[~above]] = False
    return joined(crop.take(kept), covered)
