"""`pcloud plan`: push things to goals in MuJoCo with a learned model. This file does not import torch."""

import math
import statistics
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.core.terminal import Parser, count, note, print_json, print_table, track
from pcloud.errors import InputError, check_count
from pcloud.io.paths import expanded

if TYPE_CHECKING:
    from pcloud.planning.trials import Outcome

SHOWN = 3  # the animation has the first trials, however they went
SHOWN_PARTICLES = 32768
POLICIES = {"": "planner", "_random": "random actions", "_untrained": "planner with an untrained model"}


def _parser() -> Parser:
    parser = Parser(
        prog="pcloud plan",
        description="Push things to goals 10 to 15 cm away on a simulated table, planning with a learned "
        "model alone. A trial succeeds if the thing ends within 3 cm. The first three are drawn as plan.gif.",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="tabletop, tabletop-visual, a model file or a run folder"
    )
    parser.add_argument("--trials", type=count, default=20, help="each has a new layout (default: 20)")
    parser.add_argument("--seed", type=int, default=0, help="of the layouts and the search (default: 0)")
    parser.add_argument("--frames", type=count, default=120, help="the time for a trial (default: 120, 12 s)")
    parser.add_argument("--baselines", action="store_true", help="also plan with an untrained model; slow")
    parser.add_argument(
        "-o", "--out", help="the animation's folder (default: the run folder, or reports/MODEL)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def run(arguments: list[str]) -> int:
    """Run the trials, and say how many succeeded."""
    options = _parser().parse_args(arguments)
    check_count("--seed", options.seed, least=0)

    from pcloud.core.loading import MODEL_FILE, load, locate
    from pcloud.planning.trials import run_trial
    from pcloud.planning.untrained import untrained

    path = locate(options.model)
    model = load(path)
    _check_model(model, options.model)
    folder = path.parent if path.name == MODEL_FILE else Path("reports", path.stem)
    folder = expanded(options.out) if options.out else folder
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; name a folder for the animation")
    folder.mkdir(parents=True, exist_ok=True)  # fails now, if at all, and not after the trials

    models = {"": model, "_random": None} | ({"_untrained": untrained(model)} if options.baselines else {})
    outcomes = {}
    for key, one in models.items():
        numbers = track(range(options.trials), POLICIES[key])
        outcomes[key] = [run_trial(one, options.seed, number, options.frames) for number in numbers]
    summary = _summary(outcomes, options)
    summary["animation"] = str(folder / "plan.gif")
    _animate(outcomes[""][:SHOWN], options.seed, folder / "plan.gif")
    if options.json:
        print_json(summary)
        return 0
    ends = {key: 100 * statistics.median(summary["distances" + key]) for key in outcomes}
    rows = [(POLICIES[key], f"{summary['success_rate' + key]:.0%}", f"{ends[key]:.1f} cm") for key in ends]
    print_table((f"{options.trials} trials", "ended within 3 cm", "median distance"), rows)
    seconds = summary["replanning_seconds"]
    print(f"\nA replanning took {seconds['median']:.2f} s, and {seconds['largest']:.2f} s at most")
    note(f"Animation: {summary['animation']}")
    return 0


def _check_model(model: Any, name: str) -> None:
    from pcloud.dynamics.predictor import Simulator
    from pcloud.sim import Tabletop

    dynamics = getattr(model, "dynamics", model)
    if not isinstance(dynamics, Simulator):
        raise InputError(f"{name} gives labels, and planning needs a model of dynamics; try tabletop")
    if dynamics.dimensions != 3 or not math.isclose(dynamics.dt or Tabletop.dt, Tabletop.dt, rel_tol=0.01):
        raise InputError(
            f"{name} is not a model of the tabletop, which is 3-D at {1 / Tabletop.dt:g} Hz; "
            "plan in its own scene with pcloud.Planner"
        )


def _summary(outcomes: dict[str, list["Outcome"]], options: Namespace) -> dict[str, Any]:
    from pcloud.planning.environments import TOLERANCE

    summary = {"model": options.model, "trials": options.trials, "seed": options.seed, "tolerance": TOLERANCE}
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


def _animate(outcomes: list["Outcome"], seed: int, path: Path) -> None:
    """Take the same actions again with more particles, which changes only how the scene is sampled."""
    import numpy as np

    from pcloud.io.episodes import Episode
    from pcloud.planning.environments import TOLERANCE, PushingTrial
    from pcloud.planning.report import Attempt, draw_plans

    attempts = []
    for number, outcome in enumerate(outcomes):
        trial = PushingTrial(seed, number, SHOWN_PARTICLES)
        world, start = trial.world, trial.centre()
        frames = np.stack([world.positions(), *map(trial.step, outcome.actions)])
        episode = Episode(frames, world.kinds, world.colors, dt=world.dt)
        attempts.append(Attempt(episode, start, trial.goal, outcome.distances, outcome.plans))
    draw_plans(attempts, TOLERANCE, path)
