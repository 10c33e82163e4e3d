"""The goal of pushing one object to a place on a table. Lengths are in metres, with z up."""

import numpy as np
from numpy.typing import ArrayLike

from pcloud.errors import InputError
from pcloud.geometry.voxels import voxelise
from pcloud.io.episodes import FREE
from pcloud.planning.costs import Rollouts
from pcloud.planning.planner import Observation

MARGIN = 0.02  # an object is sought this far beyond its radius
HUE = 0.1  # the most that its colours differ from the given one, all scaled to length 1
CELL = 0.01  # of the grid on which its footprint is measured
TIPS = 0.03  # the driven particles within this of the lowest are the fingertips
STANDOFF = 0.02  # from the circle around the object to the waiting fingertips' middle, which clears it
BEHIND = 0.25  # in radians to either side: the arc of that place, which leaves room to steer
# Weights of the fingertips' way to it, beside the object's to the goal. A push must cross the gap to a flat
# or hollow side before it gains anything, so being inside the circle weighs least.
AROUND = 0.5
OUTSIDE = 0.25
INSIDE = 0.1


class Push:
    """A cost: the object's distance from the goal, and a little of the fingertips' from a place behind it.

    That place is clear of the object, so only a model that predicts the push finds a reason to touch it.
    Later frames weigh more.

    Args:
        place: (2,) where the object's centre is, roughly.
        radius: of the circle around its footprint.
        color: (3,) its colour in 0..1.
        goal: (2,) where its centre should be.
    """

    def __init__(self, place: ArrayLike, radius: float, color: ArrayLike, goal: ArrayLike) -> None:
        self.place = np.array(place, float)
        self.goal = np.array(goal, float)
        self.radius = radius
        self._hue = _hues(np.array(color, float))
        if (self.place.shape, self.goal.shape, self._hue.shape) != ((2,), (2,), (3,)) or not radius > 0:
            raise InputError("a push needs a place and a goal as (x, y), a radius above 0 and an RGB colour")

    def find(self, seen: Observation) -> np.ndarray:
        """The object's rows, by its colour and its last `place`, which follows it. A hidden one has none."""
        rows = np.flatnonzero(seen.kinds == FREE)
        if seen.colors is not None:
            rows = rows[np.linalg.norm(_hues(seen.colors[rows]) - self._hue, axis=1) < HUE]
        if not len(rows):
            return rows
        points = seen.history[-1, rows, :2]
        for _ in range(3):
            gaps = np.linalg.norm(points - self.place, axis=1)
            own = gaps <= max(self.radius, gaps.min()) + MARGIN
            self.follow(points[own])
        return rows[own]

    def follow(self, points: np.ndarray) -> None:
        """Set `place` to the middle of the points' footprint, so that a side in view does not draw it."""
        self.place = voxelise(points[:, :2], CELL).centres.mean(0)

    @property
    def distance(self) -> float:
        """From `place` to the goal."""
        return float(np.linalg.norm(self.place - self.goal))

    def __call__(self, rollouts: Rollouts) -> np.ndarray:
        moves = (rollouts.positions[:, :, rollouts.chosen] - rollouts.start[rollouts.chosen]).mean(2)[..., :2]
        heights = rollouts.scripts[0, 0, :, 2]
        tips = rollouts.scripts[:, :, heights < heights.min() + TIPS, :2].mean(2)
        # As complex numbers, from the goal to the object and from the object to the fingertips.
        miss = (self.place + moves - self.goal) @ [1, 1j]
        arm = (tips - self.place - moves) @ [1, 1j]
        circle = self.radius + STANDOFF
        turn = np.maximum(np.abs(np.angle(arm * miss.conj())) - BEHIND, 0)
        beyond = np.abs(arm) - circle
        around = turn * np.minimum(np.abs(miss), circle)  # at the goal no side is behind
        costs = np.abs(miss) + AROUND * around + np.maximum(OUTSIDE * beyond, -INSIDE * beyond)
        return np.average(costs, axis=1, weights=np.arange(costs.shape[1]) + 1)


def _hues(colors: np.ndarray) -> np.ndarray:
    """Shading changes a colour's length, and not its direction."""
    return colors / (np.linalg.norm(colors, axis=-1, keepdims=True) + 1e-9)
