"""A model's score on shapes as sensors spoil them.

None of this is shared with the sensor of training: there a depth buffer decides what is seen, and here
hidden-point removal (Katz, Tal and Basri, 2007) does.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from pcloud.core import UNLABELLED
from pcloud.errors import check_choice
from pcloud.geometry.axes import turn_upright
from pcloud.geometry.meshes import sample_surface
from pcloud.progress import Track, silent
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.predictor import Classifier, Segmenter
from pcloud.shapes.scoring.classification import score
from pcloud.shapes.scoring.segmentation import score_parts

Random = np.random.Generator
# From (n, 3) points in the unit ball with z up to new ones, and the row of each; -1 marks an added point.
Change = Callable[[np.ndarray, Random], tuple[np.ndarray, np.ndarray]]

DISTANCE = 3.0  # of the viewpoint, in radii
FLIP_RADIUS = 100 * DISTANCE


def _heading(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    return Rotation.from_euler("z", random.uniform(0, 2 * np.pi)).apply(points), np.arange(len(points))


def _view(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """The points that lie on the hull once they are flipped through a sphere around the viewpoint."""
    angles = -random.uniform(15, 50), random.uniform(0, 360)
    rays = points - Rotation.from_euler("yz", angles, degrees=True).apply([DISTANCE, 0, 0])
    flipped = rays * (2 * FLIP_RADIUS / np.linalg.norm(rays, axis=1, keepdims=True) - 1)
    rows = np.arange(len(points))
    if len(points) > 3:
        rows = np.sort(ConvexHull(np.vstack([flipped, np.zeros(3)]), qhull_options="QJ").vertices)[:-1]
    return points[rows], rows


def _noise(spread: float, points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    return points + random.normal(0, spread, points.shape), np.arange(len(points))


def _few(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    rows = random.permutation(len(points))[:256]
    return points[rows], rows


def _beside(points: np.ndarray, added: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.vstack([points, added]), np.r_[np.arange(len(points)), np.full(len(added), -1)]


def _strays(near: float, far: float, points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """Ten points, spread evenly over the space between two radii."""
    directions = random.normal(size=(10, 3))
    radii = np.cbrt(random.uniform(near**3, far**3, (10, 1)))
    return _beside(points, directions * radii / np.linalg.norm(directions, axis=1, keepdims=True))


def _floor(points: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """A square as wide as the unit ball."""
    return _beside(points, np.c_[random.uniform(-1, 1, (256, 2)), np.full(256, points[:, 2].min())])


CONDITIONS: dict[str, tuple[str, list[Change]]] = {
    "clean": ("as they are", []),
    "heading": ("any heading", [_heading]),
    "view": ("one view", [_view]),
    "noise": ("noise of 0.02", [partial(_noise, 0.02)]),
    "strays": ("ten strays within twice the radius", [partial(_strays, 0, 2)]),
    "floor": ("256 points of floor", [_floor]),
    "sparse": ("256 points", [_few]),
    "heading_view": ("any heading and one view", [_heading, _view]),
    "scan": ("any heading, one view and noise of 0.01", [_heading, _view, partial(_noise, 0.01)]),
    "far_strays": ("ten strays 3 to 30 radii off", [partial(_strays, 3, 30)]),
    "zero_rows": ("400 rows at (0, 0, 0)", [lambda points, random: _beside(points, np.zeros((400, 3)))]),
}


def spoiled(shapes: Shapes, condition: str, seed: int = 0) -> Shapes:
    """The shapes in the unit ball with z up, under one of the `CONDITIONS`. Added points have no part."""
    sources = []
    parts = []
    for item in range(len(shapes)):
        cloud = shapes.cloud(item)
        samples = None if shapes.scheme else sample_surface(cloud, GeometrySettings.points)
        points = turn_upright(cloud.points[cloud.finite] if samples is None else samples, shapes.up)
        points = points - points.mean(axis=0)
        points /= np.linalg.norm(points, axis=1).max() or 1.0
        labels = shapes.parts[item][cloud.finite] if shapes.scheme else np.zeros(len(points), int)
        random = np.random.default_rng([seed, item])
        for change in CONDITIONS[condition][1]:
            points, rows = change(points, random)
            labels = np.append(labels, UNLABELLED)[rows]
        sources.append(points)
        parts.append(labels)
    return replace(shapes, sources=sources, parts=parts if shapes.scheme else (), up="z")


def score_robustness(
    model: Classifier | Segmenter,
    shapes: Shapes,
    conditions: Sequence[str] = tuple(CONDITIONS),
    *,
    seed: int = 0,
    track: Track = silent,
) -> dict[str, dict[str, float]]:
    """For each condition, a classifier's `accuracy` or a segmenter's `instance_miou`, and the mean `points`.

    After "clean", a classifier's `same_label` is the share of shapes that keep the label that they had there.
    """
    for name in conditions:
        check_choice("condition", name, CONDITIONS)
    figures: dict[str, dict[str, float]] = {}
    labels = {}
    for name in (conditions[step] for step in track(range(len(conditions)), "Conditions")):
        own = spoiled(shapes, name, seed)
        figures[name] = {"points": float(np.mean([len(own.cloud(item)) for item in range(len(own))]))}
        if isinstance(model, Segmenter):
            figures[name]["instance_miou"] = score_parts(model, own.labelled(), track=track).summary()[
                "instance_miou"
            ]
            continue
        result = score(model, own, track=track)
        labels[name] = result.predicted
        figures[name]["accuracy"] = result.summary()["accuracy"]
        if "clean" in labels:
            figures[name]["same_label"] = float(np.mean(labels[name] == labels["clean"]))
    return figures
