"""Errors of rigid bodies' poses, from their particles."""

from itertools import product

import numpy as np

from pcloud.io.episodes import FREE, Episode

RIGID = 1e-3  # of a body's radius: how far its particles may stray from a rigid motion


def pose_errors(points: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Between (..., n, 3) places of one body's particles: the distance of their means, and the degrees."""
    turns = _turns(points, truth)
    cosines = (np.trace(turns, axis1=-2, axis2=-1) - 1) / 2
    return np.linalg.norm((points - truth).mean(-2), axis=-1), np.degrees(np.arccos(cosines.clip(-1, 1)))


def rigid_bodies(episode: Episode) -> list[np.ndarray]:
    """The rows of each free body, if all of those are rigid solids in 3-D; else none."""
    if episode.bodies is None or episode.positions.shape[2] != 3:
        return []
    free = episode.kinds == FREE
    bodies = [np.flatnonzero(free & (episode.bodies == body)) for body in np.unique(episode.bodies[free])]
    for rows in bodies:
        arms = _arms(episode.positions[:, rows])
        bound = RIGID * np.abs(arms).max()
        if (
            np.linalg.matrix_rank(arms[0], bound) < 2
            or np.abs(arms[0] @ _turns(arms[0], arms) - arms).max() > bound
        ):
            return []
    return bodies


def _arms(points: np.ndarray) -> np.ndarray:
    return points - points.mean(-2, np.float64, keepdims=True)


def _turns(points: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Kabsch's rotations, which act on rows."""
    left, _, right = np.linalg.svd(_arms(points).mT @ _arms(truth))
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


class PoseScore:
    """Takes rollouts, and keeps each body's mean errors over its predicted frames."""

    def __init__(self) -> None:
        self._errors: list[np.ndarray] | None = []

    def add(self, truth: Episode, prediction: np.ndarray | None) -> None:
        """Row 0 of both is the last frame that was given. None stands for a rollout that diverged."""
        bodies = [] if self._errors is None else rigid_bodies(truth)
        if self._errors is None or prediction is None or not bodies:
            self._errors = None
            return
        for rows in bodies:
            guesses = prediction[1:, rows], truth.positions[0, rows]
            self._errors.append(np.mean([pose_errors(own, truth.positions[1:, rows]) for own in guesses], 2))

    def summary(self) -> dict[str, float]:
        """The means over all bodies; nothing unless every rollout was finite, and of rigid bodies alone."""
        if not self._errors:
            return {}
        names = product(("", "_nothing_moves"), ("position_error", "rotation_error_degrees"))
        means = np.mean(self._errors, 0).ravel().tolist()
        return {name + method: mean for (method, name), mean in zip(names, means, strict=True)}
