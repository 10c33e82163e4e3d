"""A chair as a depth camera sees it."""

from itertools import product
from pathlib import Path

import numpy as np
import trimesh

from pcloud.cloud import PointCloud
from pcloud.io import write

BOXES = [  # centres and sides, in metres
    ((0, 0, 0.45), (0.46, 0.44, 0.05)),
    ((0, 0.2, 0.72), (0.46, 0.04, 0.5)),
    *(((x, y, 0.215), (0.04, 0.04, 0.43)) for x, y in product((-0.2, 0.2), (-0.19, 0.19))),
]
CAMERA = np.array([0.9, -1.6, 1.1])
PIXEL = 0.005  # in radians
NOISE = 0.002
STRAYS = 5


def chair_scan() -> PointCloud:
    """One noisy view with z up, and a few stray returns in its last rows."""
    random = np.random.default_rng(0)
    chair = trimesh.util.concatenate(
        [trimesh.creation.box(sides).apply_translation(centre) for centre, sides in BOXES]
    )
    surface = trimesh.sample.sample_surface(chair, 200_000, seed=0)[0]
    rays = surface - CAMERA
    rays = rays[np.argsort(np.linalg.norm(rays, axis=1))]
    angles = np.c_[np.arctan2(rays[:, 0], rays[:, 1]), np.arctan2(rays[:, 2], np.hypot(*rays[:, :2].T))]
    _, nearest = np.unique(np.round(angles / PIXEL), axis=0, return_index=True)
    seen = random.normal(CAMERA + rays[nearest], NOISE)
    return PointCloud(np.vstack([seen, random.uniform(3, 6, (STRAYS, 3))]))


def write_sample(folder: Path) -> None:
    write(folder / "chair.ply", chair_scan())
