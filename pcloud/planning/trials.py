"""Close the loop of `pcloud plan`: a planner acts in MuJoCo, and is shown only what sensors give."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcloud.dynamics.predictor import Simulator
from pcloud.io.episodes import DRIVEN
from pcloud.planning import Observation, Planner, Push
from pcloud.planning.environments import PushingTrial
from pcloud.sim import Tabletop

SPEED = 0.012  # the largest shift of the gripper along an axis, per frame
STRIDE = 4  # frames between replannings
REACH = 0.08  # what stays farther from the thing is not rolled out
ARRIVED = 0.015  # the gripper stops when it sees the thing this near the goal


@dataclass
class Outcome:
    """What happened in one trial."""

    shape: str
    distances: list[float]  # of the thing's true centre from the goal: at first, and after each action
    actions: list[np.ndarray] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)  # of each replanning, from observation to actions
    plans: dict[int, np.ndarray] = field(default_factory=dict)  # by frame: the thing's last foreseen points


class Sensor:
    """Keeps the last frames that a model reads: of tracked particles, or of cameras for a visual model."""

    def __init__(self, world: Tabletop, model: Any, rng: np.random.Generator) -> None:
        self._world, self.tracks = world, model is None or isinstance(model, Simulator)
        self.history = 1 if model is None else model.history
        if not self.tracks:
            from pcloud.sim import Cameras

            self._cameras = Cameras(world.model, count=2, size=128, rng=rng)
        self._frames = deque([self._frame()] * self.history, self.history)  # the scene starts at rest

    def record(self) -> None:
        """Take in the present frame."""
        self._frames.append(self._frame())

    def observation(self) -> Any:
        """An `Observation`, or a `Video`."""
        world, parts = self._world, [np.stack(part) for part in zip(*self._frames, strict=True)]
        if self.tracks:
            return Observation(parts[0], world.kinds, world.colors, world.colors)
        from pcloud.io.rgbd import Video

        positions, colors, depths = parts
        robot = positions[:, world.kinds == DRIVEN]
        return Video(colors, depths, self._cameras.intrinsics, self._cameras.poses, robot, dt=world.dt)

    def _frame(self) -> tuple[np.ndarray, ...]:
        images = () if self.tracks else self._cameras.shoot(self._world.data)[:2]
        return self._world.positions(), *images


def pushing_planner(model: Any, trial: PushingTrial, **options: Any) -> Planner:
    """The planner of every trial. Of the simulator, it gets the arms' kinematics alone."""
    limits = [-SPEED] * 2, [SPEED] * 2
    options = {"stride": STRIDE, "reach": REACH} | options
    return Planner(model, limits, trial.script, **options)


def run_trial(model: Any, seed: int, number: int, frames: int) -> Outcome:
    """Act until the thing is seen to rest at the goal, or the frames are spent. With no model, at random."""
    trial, random = PushingTrial(seed, number), np.random.default_rng([seed, number])
    planner = None if model is None else pushing_planner(model, trial, seed=int(random.integers(2**32)))
    sensor, still = Sensor(trial.world, model, random), np.zeros((STRIDE, 2))
    push = Push(trial.thing.place, trial.thing.radius, trial.color, trial.goal)
    outcome, actions, rows = Outcome(trial.thing.shape, [trial.distance()]), None, None

    def act(actions: np.ndarray) -> None:
        for done, action in enumerate(actions):
            trial.step(action)
            outcome.actions.append(action)
            outcome.distances.append(trial.distance())
            if len(actions) - done <= sensor.history:
                sensor.record()

    while len(outcome.actions) < frames:
        started, seen = time.perf_counter(), sensor.observation()
        seen = seen if planner is None else planner.observe(seen)
        if sensor.tracks and rows is not None:
            push.follow(seen.history[-1, rows])
        else:
            rows = push.find(seen)
        if push.distance < ARRIVED and actions is still:
            return outcome
        if push.distance < ARRIVED:
            actions = still
        elif planner is None or not len(rows):  # moving the gripper may uncover a hidden thing
            actions = still + random.uniform(-SPEED, SPEED, 2)
        else:
            actions = planner.plan(seen, push, rows)
            outcome.seconds.append(time.perf_counter() - started)
            if best := planner.foreseen:
                outcome.plans[len(outcome.actions)] = best.positions[0, -1, best.chosen]
        act(actions)
    act(still)  # so that a thing that is only passing the goal does not count
    return outcome
