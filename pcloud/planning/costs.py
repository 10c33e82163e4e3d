"""What a cost function is given, and the cost of missing a target cloud."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree


class Rollouts(NamedTuple):
    """B candidate plans of T frames, and what the model predicts for the n particles that thinning kept."""

    actions: np.ndarray  # (B, T, A)
    scripts: np.ndarray  # (B, T, D, 3): all driven particles, kept or not
    positions: np.ndarray  # (B, T, n, 3)
    start: np.ndarray  # (n, 3): where they are now
    rows: np.ndarray  # (n,): their rows in the observation
    chosen: np.ndarray  # (n,): whether the goal is about them

    def select(self, candidates: np.ndarray) -> "Rollouts":
        """Some of the candidates."""
        actions, scripts, positions = (part[candidates] for part in self[:3])
        return self._replace(actions=actions, scripts=scripts, positions=positions)


Cost = Callable[[Rollouts], ArrayLike]


class Chamfer:
    """The mean distance from the chosen particles to an (M, 3) target and back, over all frames."""

    def __init__(self, target: np.ndarray) -> None:
        self._target = KDTree(target)

    def __call__(self, rollouts: Rollouts) -> np.ndarray:
        clouds = rollouts.positions[:, :, rollouts.chosen]
        there = self._target.query(clouds)[0].mean((1, 2))
        back = [np.mean([KDTree(cloud).query(self._target.data)[0] for cloud in path]) for path in clouds]
        return (there + back) / 2
