"""Generated shapes, so that the demo and the tests need no download."""

from collections.abc import Callable

import numpy as np

from pcloud.shapes.datasets.shapes import PartScheme, Shapes

POINTS = 512
PER_CLASS = {"train": 100, "test": 25}

Random = np.random.Generator


def _revolved(radius: np.ndarray, height: np.ndarray, random: Random) -> np.ndarray:
    angle = random.uniform(0, 2 * np.pi, len(radius))
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=1)


def _box(random: Random, count: int = POINTS) -> np.ndarray:
    points = random.uniform(-1, 1, (count, 3))
    points[np.arange(count), random.integers(3, size=count)] = random.choice([-1, 1], count)
    return points


def _sphere(random: Random) -> np.ndarray:
    height = random.uniform(-1, 1, POINTS)
    return _revolved(np.sqrt(1 - height**2), height, random)


def _cylinder(random: Random) -> np.ndarray:
    height = np.clip(random.uniform(-1.5, 1.5, POINTS), -1, 1)
    return _revolved(np.where(np.abs(height) < 1, 1, np.sqrt(random.random(POINTS))), height, random)


def _cone(random: Random) -> np.ndarray:
    radius = np.sqrt(random.random(POINTS))
    return _revolved(radius, np.where(random.random(POINTS) < 0.3, -1, 1 - 2 * radius), random)


def _torus(random: Random) -> np.ndarray:
    angle = random.uniform(0, 2 * np.pi, POINTS)
    tube = random.uniform(0.2, 0.45)
    return _revolved(1 + tube * np.cos(angle), tube * np.sin(angle), random)


def _helix(random: Random) -> np.ndarray:
    height = random.uniform(-1, 1, POINTS)
    angle = height * np.pi * random.uniform(2, 4)
    return np.stack([np.cos(angle), np.sin(angle), height], axis=1) + random.normal(0, 0.04, (POINTS, 3))


def _table(random: Random) -> np.ndarray:
    leg = POINTS // 10
    legs = [_box(random, leg) * [0.06, 0.06, 0.5] + [x, y, -0.5] for x in (-0.8, 0.8) for y in (-0.8, 0.8)]
    return np.vstack([*legs, _box(random, POINTS - 4 * leg) * [1, 1, 0.05]])


def _chair(random: Random) -> np.ndarray:
    back = POINTS // 3
    height = random.uniform(0.4, 0.9)
    seat = random.permutation(_table(random))[back:] * [0.6, 0.6, 1]
    return np.vstack([seat, _box(random, back) * [0.6, 0.05, height] + [0, 0.55, height]])


MAKERS: dict[str, Callable[[Random], np.ndarray]] = {
    "box": _box,
    "chair": _chair,
    "cone": _cone,
    "cylinder": _cylinder,
    "helix": _helix,
    "sphere": _sphere,
    "table": _table,
    "torus": _torus,
}


def generate(split: str) -> Shapes:
    """Stretched, noisy shapes with z up and any heading. The splits share none, and never change."""
    random = np.random.default_rng(list(PER_CLASS).index(split))
    classes = list(MAKERS)
    labels = np.tile(np.arange(len(classes)), PER_CLASS[split])
    sources = []
    for label in labels:
        points = MAKERS[classes[label]](random) * random.uniform(0.6, 1.4, 3)
        heading = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * random.uniform(0, 2 * np.pi))
        points[:, 0] = heading.real
        points[:, 1] = heading.imag
        sources.append((points + random.normal(0, 0.02, points.shape)).astype(np.float32))
    names = [f"{classes[label]}_{row:04}" for row, label in enumerate(labels)]
    return Shapes(sources, labels, names, classes, "z")


def _furniture(category: str, random: Random) -> list[np.ndarray]:
    """The points of each part, in the order of `PARTS`."""
    if category == "Lamp":
        return [
            _box(random, 100) * [0.4, 0.4, 0.03] - [0, 0, 1],
            _cylinder(random)[:100] * [0.04, 0.04, 0.6] - [0, 0, 0.4],
            _cone(random)[:300] * [0.6, 0.6, 0.3] + [0, 0, 0.5],
        ]
    points = (_table if category == "Table" else _chair)(random)
    height = points[:, 2]
    parts = [points[np.abs(height) <= 0.05], points[height < -0.05], points[height > 0.05]]
    return parts[: len(PARTS[category])]


PARTS = {"Chair": ("seat", "leg", "back"), "Lamp": ("base", "tube", "shade"), "Table": ("top", "leg")}


def generate_parts(split: str) -> Shapes:
    """Stretched, noisy furniture with z up and a part for each point."""
    random = np.random.default_rng(list(PER_CLASS).index(split))
    scheme = PartScheme.numbered(PARTS)
    classes = list(PARTS)
    labels = np.tile(np.arange(len(classes)), PER_CLASS[split])
    sources = []
    parts = []
    for label in labels:
        pieces = _furniture(classes[label], random)
        points = np.vstack(pieces) * random.uniform(0.6, 1.4, 3)
        sources.append((points + random.normal(0, 0.01, points.shape)).astype(np.float32))
        parts.append(np.repeat(scheme.categories[classes[label]], [len(piece) for piece in pieces]))
    names = [f"{classes[label]}_{row:04}" for row, label in enumerate(labels)]
    return Shapes(sources, labels, names, classes, "z", parts=parts, scheme=scheme)
