"""A bed of sand, and a blade that is about to plough through it."""

import numpy as np

from pcloud.io.episodes import DRIVEN, FREE, STATIC

SPACING = 0.01  # metres
STEP = np.array([0.007, 0, 0])  # of the blade, in a frame
STEPS = 36


def ploughing(frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A history of so many frames, the kinds and the script, as `rollout` takes them."""
    grains = _lattice((0, 26), (-12, 12), (0, 4))
    grains += np.random.default_rng(0).uniform(-0.3, 0.3, grains.shape) * SPACING
    blade = _lattice((-4, -2), (-5, 5), (0, 8))
    table = 2 * _lattice((-4, 17), (-8, 8), (0, 1)) * [1, 1, 0]
    kinds = np.repeat([FREE, STATIC, DRIVEN], [len(grains), len(table), len(blade)])
    path = blade + np.arange(1 - frames, STEPS + 1)[:, None, None] * STEP
    return np.stack([np.vstack([grains, table, own]) for own in path[:frames]]), kinds, path[frames:]


def _lattice(*spans: tuple[int, int]) -> np.ndarray:
    """The middles of the cells within those bounds along x, y and z."""
    return (np.mgrid[tuple(slice(*span) for span in spans)].reshape(3, -1).T + 0.5) * SPACING
