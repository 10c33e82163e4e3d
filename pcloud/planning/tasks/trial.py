"""What such a task is, and the loop that runs it under the planner and under its baselines."""

import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from pcloud.io.episodes import DRIVEN, Episode
from pcloud.planning.contacts import BlockedError, Contacts, Pusher
from pcloud.planning.costs import Cost
from pcloud.planning.planner import Planner
from pcloud.planning.report import SHOWN, Attempt
from pcloud.planning.touch import TouchRule
from pcloud.progress import Track, silent

PATIENCE = 5  # a trial ends when so many plans in a row find nothing to do
POLICIES = {"": "planner", "_touch": "planner with the touch rule", "_script": "script"}
Figures = dict[str, float]


class Trial(ABC):
    """One start and one goal. An action shifts the pusher.

    Attributes:
        kinds: (N,) of the particles; `colors` and `bodies` are theirs too.
        seen: (N,) the particles that a policy is shown. Of a robot, that is the pusher alone.
        chosen: (N,) those that the goal is about.
        goal: (M, 3) points that show it in a picture.
    """

    contacts: ClassVar[Contacts]
    speed: ClassVar[float]  # the longest shift in a frame
    touching: ClassVar[float]  # the touch rule's distance
    search: ClassVar[dict[str, Any]]  # options of the planner
    titles: ClassVar[dict[str, str]]  # of the figures: a heading and a format, after a colon
    kinds: np.ndarray
    colors: np.ndarray
    bodies: np.ndarray
    seen: np.ndarray
    chosen: np.ndarray
    goal: np.ndarray
    cost: Cost
    dt: float

    @abstractmethod
    def positions(self) -> np.ndarray:
        """(N, 3) now."""

    @abstractmethod
    def step(self, action: np.ndarray) -> None:
        """Take one action."""

    @abstractmethod
    def figures(self) -> Figures:
        """How near the goal it is. "success" is 1 or 0."""

    @abstractmethod
    def arrived(self) -> bool:
        """Whether it is near enough for a policy to stop."""

    @abstractmethod
    def script(self, pusher: Pusher) -> np.ndarray:
        """The next actions of a rule without a model; none if it has no move."""

    def recover(self) -> np.ndarray:
        """The actions that may help a pusher which cannot get at its object."""
        return np.zeros((0, 3))

    def caption(self) -> str:
        """The figures in a few words."""
        figures = self.figures()
        return ", ".join(title.split(": ")[1].format(figures[name]) for name, title in self.titles.items())


@dataclass
class Outcome:
    """What happened in one trial."""

    figures: Figures
    frames: int
    seconds: float  # that the policy took
    film: Any = field(default=None, repr=False)


def run_trial(trial: Trial, model: Any, frames: int, seed: int, filmed: bool) -> Outcome:
    """Act until all rests at the goal, or the frames are spent. With no model, by script."""
    limits = -trial.speed, trial.speed
    planner = model and Planner(model, limits, contacts=trial.contacts, seed=seed, **trial.search)
    kinds, chosen, bodies = (part[trial.seen] for part in (trial.kinds, trial.chosen, trial.bodies))
    pause = np.zeros((1, 3 + bool(trial.contacts.turn)))
    film, captions, plans = [trial.positions()], [trial.caption()], {}
    taken, idle, seconds = 0, 0, 0.0
    while taken < frames and idle < PATIENCE and not trial.arrived():
        now = trial.positions()[trial.seen]
        started = time.perf_counter()
        try:
            if planner:
                actions = planner.plan(
                    ([now] * planner.dynamics.history, kinds), trial.cost, chosen, instances=bodies
                )
                if best := planner.best_rollout:
                    plans[taken] = best.positions[0, -1][best.chosen]
            else:
                actions = trial.script(Pusher(trial.contacts, trial.speed, now, kinds, chosen))
        except BlockedError:
            actions = trial.recover()
        seconds += time.perf_counter() - started
        idle = 0 if actions.any() else idle + 1
        for action in [*actions[: frames - taken], *pause]:
            trial.step(action)
            taken += 1
            if filmed:
                film.append(trial.positions())
                captions.append(trial.caption())
    shown = trial.seen | (trial.kinds != DRIVEN)
    episode = Episode(np.stack(film)[:, shown], trial.kinds[shown], trial.colors[shown], dt=trial.dt)
    view = np.vstack([film[0][trial.chosen], trial.goal])
    return Outcome(trial.figures(), taken, seconds, Attempt(episode, trial.goal, view, captions, plans))


def run_trials(
    run: Callable[[Any, int, bool], Outcome], model: Any, touching: float, trials: int, track: Track = silent
) -> dict[str, list[Outcome]]:
    """The same trials under each of the `POLICIES`. `run` takes a model, a number, and whether to film."""
    models = dict(zip(POLICIES, (model, TouchRule(model, touching), None), strict=True))
    return {
        key: [run(one, number, not key and number < SHOWN) for number in track(range(trials), POLICIES[key])]
        for key, one in models.items()
    }


def summarise(outcomes: dict[str, list[Outcome]]) -> dict[str, Any]:
    """Each trial's figures as plain values for JSON, and the share that succeeded."""
    summary: dict[str, Any] = {}
    for key, trials in outcomes.items():
        rows = [one.figures | {"frames": one.frames, "seconds": one.seconds} for one in trials]
        summary["success_rate" + key] = statistics.fmean(row.pop("success") for row in rows)
        summary |= {name + key: [round(row[name], 4) for row in rows] for name in rows[0]}
    return summary
