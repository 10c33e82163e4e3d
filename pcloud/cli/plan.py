"""`pcloud plan`: simulated trials of a planner with a learned model. This file does not import torch."""

import math
import statistics
from argparse import Namespace
from pathlib import Path
from typing import Any

from pcloud.core.terminal import Parser, add_device, count, natural, note, print_json, print_table, track
from pcloud.errors import InputError
from pcloud.io.paths import expanded

FRAMES = {"place": 120, "pose": 120, "sand": 200, "pusht": 300}


def _parser() -> Parser:
    parser = Parser(
        prog="pcloud plan",
        description="Run simulated trials of a planner that has only a learned model, beside the same "
        "planner with the touch rule and a script. The first three are drawn as plan.gif.",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="tabletop, tabletop-visual, sand, pusht, a model file or a run folder"
    )
    parser.add_argument(
        "--task",
        choices=FRAMES,
        help="push an object to a place, or to a pose; sand into a circle; or gym-pusht's T (default: pusht "
        "for a 2-D model, sand for one of sand, pose with --scene, and else place)",
    )
    parser.add_argument("--scene", help="an MJCF file of your own, for the pose task")
    parser.add_argument("--object", help="its body to push (default: the loose ones in turn)")
    parser.add_argument("--hand", help="a body of its robot that pushes (default: the first robot)")
    parser.add_argument("--trials", type=count, default=20, help="each has a new layout (default: 20)")
    parser.add_argument("--seed", type=natural, default=0, help="of the layouts and the search (default: 0)")
    defaults = ", ".join(f"{frames} for {task}" for task, frames in FRAMES.items())
    parser.add_argument("--frames", type=count, help=f"the time for a trial (default: {defaults})")
    parser.add_argument(
        "--baselines", action="store_true", help="in the place task, also plan with an untrained model; slow"
    )
    parser.add_argument(
        "-o", "--out", help="the animation's folder (default: the run folder, or reports/MODEL)"
    )
    add_device(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def run(arguments: list[str]) -> int:
    """Run the trials, and say how many succeeded."""
    options = _parser().parse_args(arguments)

    from pcloud.core.loading import load, locate, report_folder

    path = locate(options.model)
    model = load(path, device=options.device)
    options.task = _task(model, options)
    options.frames = options.frames or FRAMES[options.task]
    folder = expanded(options.out) if options.out else report_folder(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; name a folder for the animation")
    folder.mkdir(parents=True, exist_ok=True)  # fails now, if at all, and not after the trials

    animation = folder / "plan.gif"
    summary, table, remark = (_place if options.task == "place" else _contacts)(model, options, animation)
    if options.json:
        facts = {name: getattr(options, name) for name in ("model", "task", "trials", "seed")}
        print_json(facts | summary | {"animation": str(animation)})
        return 0
    print_table(table[0], table[1:])
    print(f"\n{remark}")
    note(f"Animation: {animation}")
    return 0


def _task(model: Any, options: Namespace) -> str:
    """The one that was asked for, or else the model's own; refused if the model cannot serve it."""
    name = options.model
    if not model.family.sensor:
        raise InputError(f"{name} gives labels, and planning needs a model of dynamics; try tabletop")
    dynamics = model.dynamics
    own = "pusht" if dynamics.dimensions == 2 else "sand" if dynamics.geometry.fields else "place"
    task = options.task or ("pose" if options.scene else own)
    if (options.scene and task != "pose") or ((options.object or options.hand) and not options.scene):
        raise InputError("--scene is for the pose task, and --object and --hand are for --scene")
    scene, axes, rate = {"pusht": ("Push-T", 2, 10), "sand": ("the sand", 3, 20)}.get(
        task, ("the tabletop", 3, 10)
    )
    if dynamics.dimensions != axes or not math.isclose(model.dt or 1 / rate, 1 / rate, rel_tol=0.01):
        raise InputError(
            f"{name} is not a model of {scene}, which is {axes}-D at {rate} Hz; "
            "plan in its own scene with pcloud.Planner"
        )
    if task != "place" and model is not dynamics:
        raise InputError(
            f"the {task} task gives tracked particles, and {name} reads videos; try --task place"
        )
    return task


def _place(model: Any, options: Namespace, animation: Path) -> tuple[dict[str, Any], list[Any], str]:
    from pcloud.planning.trials import POLICIES, animate_trials, run_trials, summarise

    outcomes = run_trials(model, options.trials, options.seed, options.frames, options.baselines, track)
    summary = summarise(outcomes)
    animate_trials(outcomes[""], options.seed, animation)
    ends = {key: 100 * statistics.median(summary["distances" + key]) for key in outcomes}
    rows = [(POLICIES[key], f"{summary['success_rate' + key]:.0%}", f"{ends[key]:.1f} cm") for key in ends]
    seconds = summary["replanning_seconds"]
    remark = f"A replanning took {seconds['median']:.2f} s, and {seconds['largest']:.2f} s at most"
    return summary, [(f"{options.trials} trials", "ended within 3 cm", "median distance"), *rows], remark


def _contacts(model: Any, options: Namespace, animation: Path) -> tuple[dict[str, Any], list[Any], str]:
    from pcloud.planning.report import SHOWN
    from pcloud.planning.tasks.choice import choose
    from pcloud.planning.tasks.trial import POLICIES, run_trials, summarise

    task = choose(options.task, options.seed, options.frames, options.scene, options.object, options.hand)
    outcomes = run_trials(task.run, model, task.touching, options.trials, track)
    summary = summarise(outcomes)
    task.animate([one.film for one in outcomes[""][:SHOWN]], animation)
    columns = {
        name: title.split(": ") for name, title in (task.titles | {"frames": "frames: {:.0f}"}).items()
    }
    rows = [
        (
            policy,
            f"{summary['success_rate' + key]:.0%}",
            *(style.format(statistics.fmean(summary[name + key])) for name, (_, style) in columns.items()),
        )
        for key, policy in POLICIES.items()
    ]
    heading = (f"means of {options.trials} trials", "succeeded", *(title for title, _ in columns.values()))
    seconds = summary["seconds"]
    return (
        summary,
        [heading, *rows],
        f"Planning took {statistics.fmean(seconds):.1f} s a trial, and {max(seconds):.1f} s at most",
    )
