"""Generated outdoor scenes, so that examples and tests need no download."""

from functools import partial

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import Source
from pcloud.core.datasets.cache import short_hash
from pcloud.progress import Track
from pcloud.scenes.datasets.scenes import Scenes, fixed_classes

GROUND = 2
TREE = 5
BUILDING = 6
CAR = 20
CLASSES = {GROUND: "ground", TREE: "tree", BUILDING: "building", CAR: "car"}
INTENSITY = {GROUND: 0.35, TREE: 0.2, BUILDING: 0.55, CAR: 0.75}
ROLES = ["train"] * 8 + ["test"] * 2
PLOTS, PLOT = 3, 8.0  # a scene is 3 x 3 plots of 8 m, with one object on each
GROUND_POINTS = 1800

Random = np.random.Generator


def generate_scenes(source: Source, split: str, track: Track) -> Scenes:
    """Ten scenes, the same on every call."""
    readers = [partial(generate_scene, seed) for seed in range(len(ROLES))]
    return Scenes(
        [f"{role}/scene_{seed}" for seed, role in enumerate(ROLES)],
        readers,
        fixed_classes(source, CLASSES),
        # Rounded, because the last digit of a sine differs between machines.
        [short_hash([cloud.points.round(3), labels]) for cloud, labels in (read() for read in readers)],
        ROLES,
        "the generator",
    )


def generate_scene(seed: int) -> tuple[PointCloud, np.ndarray]:
    """About 4,000 points in metres with an intensity, and their labels: objects on gently sloping ground."""
    random = np.random.default_rng(seed)
    ground = np.pad(random.uniform(0, PLOTS * PLOT, (GROUND_POINTS, 2)), ((0, 0), (0, 1)))
    objects = []
    for plot, label in enumerate(random.permutation([BUILDING] * 2 + [TREE] * 4 + [CAR] * 3)):
        centre = np.append((np.array(divmod(plot, PLOTS)) + 0.5) * PLOT + random.uniform(-0.5, 0.5, 2), 0)
        if label == TREE:
            points = _tree(random)
        else:
            size = random.uniform([4, 4, 3], [7, 7, 7]) if label == BUILDING else np.array([4.2, 1.8, 1.5])
            size[:2] = random.permutation(size[:2])
            points = _box(size, 500 if label == BUILDING else 150, random)
            ground = ground[(abs(ground - centre)[:, :2] > size[:2] / 2).any(axis=1)]
        objects.append((points + centre, label))
    objects.append((ground, GROUND))

    points = np.concatenate([own for own, _ in objects])
    labels = np.concatenate([np.full(len(own), label, np.int64) for own, label in objects])
    points[:, 2] += points[:, :2] @ random.uniform(-0.04, 0.04, 2)
    points += random.normal(0, 0.02, points.shape)
    intensity = random.normal([INTENSITY[label] for label in labels], 0.12).clip(0, 1).astype(np.float32)
    order = random.permutation(len(points))
    return PointCloud(points[order], fields={"intensity": intensity[order]}), labels[order]


def _box(size: np.ndarray, count: int, random: Random) -> np.ndarray:
    """Four walls and a roof, standing on the origin."""
    points = random.uniform(-0.5, 0.5, (count, 3))
    axes = random.integers(3, size=count)
    points[np.arange(count), axes] = np.where(axes == 2, 0.5, random.choice([-0.5, 0.5], count))
    return (points + np.array([0, 0, 0.5])) * size


def _tree(random: Random) -> np.ndarray:
    radius, height = random.uniform(1.3, 2.4), random.uniform(4, 7)
    crown = random.normal(size=(230, 3))
    crown *= radius * random.uniform(0.5, 1, (230, 1)) / np.linalg.norm(crown, axis=1, keepdims=True)
    trunk = random.uniform([-0.1, -0.1, 0.2], [0.1, 0.1, height - radius], (20, 3))
    return np.concatenate([crown + np.array([0, 0, height]), trunk])
