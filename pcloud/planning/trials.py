"""Closed-loop trials: a planner acts in MuJoCo, and is shown only what its model's sensor gives."""

import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.dynamics.sensor import Tracker
from pcloud.io.episodes import DRIVEN, Episode
from pcloud.planning import Observation, Planner, Push, TouchRule
from pcloud.planning.environments import TOLERANCE, PushingTrial
from pcloud.planning.pushing import BEHIND, STANDOFF, TIPS
from pcloud.planning.report import SHOWN, Attempt, draw_plans
from pcloud.planning.tasks import trial as tasks
from pcloud.progress import Track, silent
from pcloud.registry import resolve

SPEED = 0.012  # the largest shift of the gripper along an axis, per frame
STRIDE = 4  # frames between replannings
REACH = 0.08  # what stays farther from the object is not rolled out
ARRIVED = 0.015  # the gripper stops when it sees the object this near the goal
TOUCHING = 0.006
SHOWN_PARTICLES = 32768

# By the ending of their figures' names.
POLICIES = tasks.POLICIES | {"_random": "random actions", "_untrained": "planner with an untrained model"}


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


def run_trial(model: Any, seed: int, number: int, frames: int, scripted: bool = False) -> Outcome:
    """Act until the object is seen to rest at the goal, or the frames are spent.

    With no model, the actions are a script's or random.
    """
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
        elif scripted:
            actions = _scripted(push, seen)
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


def _scripted(push: Push, seen: Observation) -> np.ndarray:
    """Go round the object until the fingertips are behind it, and then towards the goal."""
    driven = seen.history[-1, seen.kinds == DRIVEN]
    arm = (driven[driven[:, 2] < driven[:, 2].min() + TIPS, :2].mean(0) - push.place) @ [1, 1j]
    ahead = (push.goal - push.place) @ [1, 1j] / push.distance
    turn = np.angle(-ahead / arm)
    circle = push.radius + STANDOFF
    if abs(turn) < 2 * BEHIND:
        way = ahead * (min(push.distance, SPEED * STRIDE / 2) - abs(arm)) - arm
    else:
        way = (
            circle * arm / abs(arm) * np.exp(1j * np.clip(turn, -0.7, 0.7) * (abs(arm) > 0.85 * circle)) - arm
        )
    return np.tile(np.array([way.real, way.imag]) / max(STRIDE, abs(way) / SPEED), (STRIDE, 1))


def run_trials(
    model: Any, trials: int, seed: int, frames: int, untrained: bool = False, track: Track = silent
) -> dict[str, list[Outcome]]:
    """The same trials under each of the `POLICIES`; with the untrained model only if asked."""
    models = {"": model, "_touch": TouchRule(model, TOUCHING), "_script": None, "_random": None}
    models |= {"_untrained": model.untrained()} if untrained else {}
    return {
        key: [
            run_trial(one, seed, number, frames, key == "_script")
            for number in track(range(trials), POLICIES[key])
        ]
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


def animate_trials(outcomes: list[Outcome], seed: int, path: Path) -> None:
    """Take the same actions again with more particles, which changes only how the scene is sampled."""
    attempts = []
    angles = np.linspace(0, 2 * np.pi, 80)
    ring = TOLERANCE * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    for number, outcome in enumerate(outcomes[:SHOWN]):
        trial = PushingTrial(seed, number, SHOWN_PARTICLES)
        world = trial.world
        start, goal = 2 * ring + np.r_[trial.centre(), 0], ring + np.r_[trial.goal, 0]
        frames = np.stack([world.positions(), *map(trial.step, outcome.actions)])
        episode = Episode(frames, world.kinds, world.colors, dt=world.dt)
        captions = [f"{100 * distance:.1f} cm from the goal" for distance in outcome.distances]
        attempts.append(Attempt(episode, goal, np.vstack([start, goal]), captions, outcome.plans))
    draw_plans(attempts, path)
