"""What a cost function is given, and the costs of missing a shape and a pose."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pcloud.cloud import as_array
from pcloud.errors import InputError, check_share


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

    def until(self, frames: int) -> "Rollouts":
        """The first so many frames."""
        actions, scripts, positions = (part[:, :frames] for part in self[:3])
        return self._replace(actions=actions, scripts=scripts, positions=positions)


Cost = Callable[[Rollouts], ArrayLike]


class Chamfer:
    """A goal shape: the mean distance from the chosen particles to a cloud and back, over all frames.

    Args:
        target: (M, 3) points.
        cover: the weight of the way back. With 0 the cloud is a region, which need not be filled.
    """

    def __init__(self, target: ArrayLike, cover: float = 0.5) -> None:
        check_share("cover", cover)
        self._target = KDTree(_points("target", target))
        self._cover = cover

    def __call__(self, rollouts: Rollouts) -> np.ndarray:
        clouds = rollouts.positions[:, :, rollouts.chosen]
        _check_axes(clouds, self._target.data)
        there = self._target.query(clouds)[0].mean((1, 2))
        if not self._cover:
            return there
        back = [np.mean([KDTree(cloud).query(self._target.data)[0] for cloud in path]) for path in clouds]
        return (1 - self._cover) * there + self._cover * np.array(back)


class GoalPose:
    """A goal pose: the root mean square distance of each chosen particle from its own place, over all frames.

    Args:
        target: (N, 3), where each particle of the observation should be. Only the chosen rows are read.
        turning: the weight of what is left when their middle is in place. Above 1, a heading counts for more.
    """

    def __init__(self, target: ArrayLike, turning: float = 1.0) -> None:
        if not 0 <= turning < np.inf:
            raise InputError(f"turning must be a weight of at least 0, not {turning!r}")
        self._turning = float(turning)
        self._target = _points("target", target)

    def __call__(self, rollouts: Rollouts) -> np.ndarray:
        _check_axes(rollouts.start, self._target)
        if rollouts.rows.max() >= len(self._target):
            raise InputError("the goal pose needs a row for each particle of the observation, chosen or not")
        misses = rollouts.positions[:, :, rollouts.chosen] - self._target[rollouts.rows[rollouts.chosen]]
        misses = self._turning * misses + (1 - self._turning) * misses.mean(2, keepdims=True)
        return np.sqrt(np.square(misses).sum(3).mean(2)).mean(1)


def costs_of(rollouts: Rollouts, cost: Cost) -> np.ndarray:
    """(B,), infinite where a rollout or its cost is not finite."""
    finite = np.isfinite(rollouts.positions).all((1, 2, 3))
    costs = np.full(len(finite), np.inf)
    if count := finite.sum():
        found = as_array("costs", cost(rollouts.select(finite)))
        if found.shape != (count,):
            raise InputError(
                f"the cost function gave {found.shape}, not one number for each of {count} plans"
            )
        costs[finite] = np.where(np.isfinite(found), found, np.inf)
    return costs


def costs_by_frame(rollouts: Rollouts, cost: Cost) -> np.ndarray:
    """(B, T): each frame is scored as a plan of its own."""
    actions, scripts, positions = (part.reshape(-1, 1, *part.shape[2:]) for part in rollouts[:3])
    single = rollouts._replace(actions=actions, scripts=scripts, positions=positions)
    return costs_of(single, cost).reshape(rollouts.actions.shape[:2])


def _points(name: str, values: ArrayLike) -> np.ndarray:
    points = as_array(name, values)
    if points.ndim != 2 or not points.size or points.dtype.kind not in "fiu" or not np.isfinite(points).all():
        raise InputError(f"{name} must be finite points, a row for each, not {points.shape}")
    return points


def _check_axes(points: np.ndarray, target: np.ndarray) -> None:
    if points.shape[-1] != target.shape[1]:
        raise InputError(f"the goal is in {target.shape[1]}-D, and the scene in {points.shape[-1]}-D")
