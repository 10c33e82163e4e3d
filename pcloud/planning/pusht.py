"""The planner as a policy for gym-pusht, whose lengths are pixels. It needs no part of that package."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import lsq_linear

from pcloud.cloud import as_array
from pcloud.core.inference import isolated
from pcloud.core.loading import load
from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE
from pcloud.planning.contacts import Contacts
from pcloud.planning.costs import GoalPose
from pcloud.planning.planner import Planner

CORNERS = np.array([(-60, 0), (60, 0), (60, 30), (15, 30), (15, 120), (-15, 120), (-15, 30), (-60, 30)])
PITCH = 15  # of the particles on the outline
GOAL = (256, 256, np.pi / 4)
SIDE = 512
SPEED = 45  # of the pusher on its way to a push, per frame
CONTACTS = Contacts(clearance=27, speeds=(0.8, 20), standoff=18, bounds=([4, 4], [SIDE - 4] * 2))
STIFFNESS, DAMPING, SUBSTEPS, SUBSTEP = 100, 20, 10, 0.01  # of the environment's servo


class PushTPolicy:
    """Takes gym-pusht's "state" observations and returns its actions. Make a new one for each episode.

    Args:
        model: from `pcloud.load`; by default the shipped `pusht`.
        goal: the T's x, y and angle.
        seed: of the search.
        options: of the `Planner`.

    Attributes:
        OUTLINE: (32, 2) the T's particles in its own frame.
        planner: whose `best_rollout` is the push under way.
    """

    OUTLINE = np.concatenate(
        [
            np.linspace(start, end, np.abs(end - start).max() // PITCH, endpoint=False)
            for start, end in zip(CORNERS, np.roll(CORNERS, -1, 0), strict=True)
        ]
    )
    KINDS = np.array([FREE] * len(OUTLINE) + [DRIVEN])

    def __init__(self, model: Any = None, goal: ArrayLike = GOAL, seed: int = 0, **options: Any) -> None:
        options = {"contacts": CONTACTS, "horizon": 6, "candidates": 96, **options}
        self.planner = Planner(
            load("pusht") if model is None else model, (-SPEED, SPEED), seed=seed, **options
        )
        self._cost = GoalPose(self.particles([0, 0, *np.ravel(goal)]))
        self._targets: deque[np.ndarray] = deque()
        self._velocity = np.zeros(2)

    @classmethod
    def particles(cls, observation: ArrayLike) -> np.ndarray:
        """(33, 2) the T's outline, and then the pusher's middle."""
        state = as_array("observation", observation)
        if state.shape != (5,) or state.dtype.kind not in "fiu" or not np.isfinite(state).all():
            raise InputError(
                "an observation is the pusher's x and y and the T's x, y and angle; make the environment "
                'with obs_type="state"'
            )
        cosine, sine = np.cos(state[4]), np.sin(state[4])
        return np.vstack([cls.OUTLINE @ [[cosine, sine], [-sine, cosine]] + state[2:4], state[:2]])

    @isolated()
    def plan(self, points: np.ndarray) -> np.ndarray:
        """The pusher's coming shifts, given `particles`."""
        seen = [points] * self.planner.dynamics.history, self.KINDS
        return self.planner.plan(seen, self._cost, instances=self.KINDS)

    def __call__(self, observation: ArrayLike) -> np.ndarray:
        points = self.particles(observation)
        pusher = points[-1]
        if not self._targets:
            self._targets.extend(_targets(pusher, self._velocity, self.plan(points)))
        target = self._targets.popleft().astype(np.float32)
        self._velocity = _follow(pusher, self._velocity, target[None])[1]
        return target


def _follow(place: np.ndarray, velocity: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The servo's place after each substep, and its last velocity. Each axis is on its own."""
    places = []
    for target in np.repeat(targets, SUBSTEPS, 0):
        velocity = velocity + SUBSTEP * (STIFFNESS * (target - place) - DAMPING * velocity)
        place = place + SUBSTEP * velocity
        places.append(place)
    return np.array(places), velocity


def _targets(place: np.ndarray, velocity: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The actions under which the servo best takes those shifts, and then rests for a frame."""
    shifts = np.vstack([shifts, [0, 0]])
    frames = len(shifts)
    wanted = place + np.repeat(shifts / SUBSTEPS, SUBSTEPS, 0).cumsum(0)
    responses, _ = _follow(np.zeros(frames), np.zeros(frames), np.eye(frames))
    drift, _ = _follow(place, velocity, np.zeros((frames, 2)))
    # A pixel matters more in a slow frame, which is a gentle push or the stop after one.
    weights = np.repeat(1 / (3 + np.linalg.norm(shifts, axis=1)), SUBSTEPS)[:, None]
    fits = (
        lsq_linear(weights * responses, axis, (0, SIDE), "bvls") for axis in (weights * (wanted - drift)).T
    )
    return np.column_stack([fit.x for fit in fits])
