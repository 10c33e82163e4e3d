"""Closed-loop trials: a planner acts in MuJoCo, and is shown only what its model's sensor gives."""

import math
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcloud.dynamics.sensor import Tracker
from pcloud.errors import InputError
from pcloud.planning import Observation, Planner, Push
from pcloud.planning.environments import TOLERANCE, PushingTrial
from pcloud.progress import Track, silent
from pcloud.registry import resolve
from pcloud.sim import Tabletop

SPEED = 0.012  # the largest shift of the gripper along an axis, per frame
STRIDE = 4  # frames between replannings
REACH = 0.08  # what stays farther from the object is not rolled out
ARRIVED = 0.015  # the gripper stops when it sees the object this near the goal

# By the ending of their figures' names.
POLICIES = {"": "planner", "_random": "random actions", "_untrained": "planner with an untrained model"}


@dataclass
class Outcome:
    """What happened in one trial."""

    shape: str
    distances: list[float]  # of the object's true centre from the goal: at first, and after each action
    actions: list[np.ndarray] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)  # of each replanning, from observation to actions
    plans: dict[int, np.ndarray] = field(default_factory=dict)  # by frame: the object's last predicted points


def pushing_planner(model: Any, trial: PushingTrial, **options: Any) -> Planner:
    """The planner of every trial. Of the simulator, it gets the arms' kinematics alone."""
    options = {"stride": STRIDE, "reach": REACH} | options
    return Planner(model, ([-SPEED] * 2, [SPEED] * 2), trial.script, **options)


def run_trial(model: Any, seed: int, number: int, frames: int) -> Outcome:
    """Act until the object is seen to rest at the goal, or the frames are spent. With no model, at random."""
    trial = PushingTrial(seed, number)
    random = np.random.default_rng([seed, number])
    planner = None if model is None else pushing_planner(model, trial, seed=int(random.integers(2**32)))
    sensor = (
        resolve(model.family.sensor)(trial.world, model.history, random)
        if model
        else Tracker(trial.world, 1, random)
    )
    still = np.zeros((STRIDE, 2))
    push = Push(trial.obj.place, trial.obj.radius, trial.color, trial.goal)
    outcome = Outcome(trial.obj.shape, [trial.distance()])
    actions = None
    rows = None

    def act(actions: np.ndarray) -> None:
        for done, action in enumerate(actions):
            trial.step(action)
            outcome.actions.append(action)
            outcome.distances.append(trial.distance())
            if len(actions) - done <= sensor.history:
                sensor.record()

    while len(outcome.actions) < frames:
        started = time.perf_counter()
        seen = sensor.observation()
        seen = (
            Observation(*seen)._replace(colors=trial.world.colors)
            if planner is None
            else planner.observe(seen)
        )
        if sensor.tracks and rows is not None:
            push.follow(seen.history[-1, rows])
        else:
            rows = push.find(seen)
        if push.distance < ARRIVED and actions is still:
            return outcome
        if push.distance < ARRIVED:
            actions = still
        elif planner is None or not len(rows):  # moving the gripper may uncover a hidden object
            actions = still + random.uniform(-SPEED, SPEED, 2)
        else:
            actions = planner.plan(seen, push, rows)
            outcome.seconds.append(time.perf_counter() - started)
            if best := planner.best_rollout:
                outcome.plans[len(outcome.actions)] = best.positions[0, -1, best.chosen]
        act(actions)
    act(still)  # so that an object that is only passing the goal does not count
    return outcome


def check_model(model: Any, name: str) -> None:
    """Refuse a model that cannot plan on the tabletop."""
    if not model.family.sensor:
        raise InputError(f"{name} gives labels, and planning needs a model of dynamics; try tabletop")
    if model.dynamics.dimensions != 3 or not math.isclose(model.dt or Tabletop.dt, Tabletop.dt, rel_tol=0.01):
        raise InputError(
            f"{name} is not a model of the tabletop, which is 3-D at {1 / Tabletop.dt:g} Hz; "
            "plan in its own scene with pcloud.Planner"
        )


def run_trials(
    model: Any, trials: int, seed: int, frames: int, untrained: bool = False, track: Track = silent
) -> dict[str, list[Outcome]]:
    """The same trials under each of the `POLICIES`; with the untrained model only if asked."""
    models = {"": model, "_random": None} | ({"_untrained": model.untrained()} if untrained else {})
    return {
        key: [run_trial(one, seed, number, frames) for number in track(range(trials), POLICIES[key])]
        for key, one in models.items()
    }


def summarise(outcomes: dict[str, list[Outcome]]) -> dict[str, Any]:
    """The figures of `run_trials` as plain values for JSON."""
    summary: dict[str, Any] = {"tolerance": TOLERANCE}
    for key, trials in outcomes.items():
        summary["success_rate" + key] = statistics.fmean(one.distances[-1] <= TOLERANCE for one in trials)
        summary["distances" + key] = [round(one.distances[-1], 4) for one in trials]
    planned = outcomes[""]
    seconds = [round(taken, 3) for one in planned for taken in one.seconds] or [0.0]
    return summary | {
        "start_distances": [round(one.distances[0], 4) for one in planned],
        "things": [one.shape for one in planned],
        "frames": [len(one.actions) for one in planned],
        "replanning_seconds": {"median": statistics.median_low(seconds), "largest": max(seconds)},
    }
