"""A task by its name. Each imports its own simulator, which is an extra."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pcloud.planning.report import draw_plans
from pcloud.planning.tasks.trial import Outcome, run_trial
from pcloud.registry import resolve


class Task(NamedTuple):
    """What `pcloud plan` needs of one."""

    run: Callable[[Any, int, bool], Outcome]  # from a model or None, a trial's number, and whether to film
    touching: float  # the touch rule's distance
    titles: dict[str, str]  # as `Trial.titles`
    animate: Callable[[list[Any], Path], None]


def choose(name: str, seed: int, frames: int, scene: str | None, obj: str | None, hand: str | None) -> Task:
    """The task "pusht", "sand" or "pose". The last may be in a scene of one's own."""
    if name == "pusht":
        from pcloud.planning.tasks import pusht

        return Task(partial(pusht.run_episode, seed, frames), pusht.TOUCHING, pusht.TITLES, pusht.animate)
    kind = "SandTrial" if name == "sand" else "ScenePose" if scene else "TabletopPose"
    trial: Any = resolve(f"pcloud.planning.tasks.{name}:{kind}")
    own = (scene, obj, hand) if scene else ()

    def run(model: Any, number: int, filmed: bool) -> Outcome:
        return run_trial(trial(seed, number, *own), model, frames, number, filmed)

    return Task(run, trial.touching, trial.titles, draw_plans)
