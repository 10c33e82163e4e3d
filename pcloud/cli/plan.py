"""`pcloud plan`: push objects to goals in MuJoCo with a learned model. This file does not import torch."""

import statistics
from typing import Any

from pcloud.core.terminal import Parser, add_device, count, natural, note, print_json, print_table, track
from pcloud.errors import InputError
from pcloud.io.paths import expanded


def _parser() -> Parser:
    parser = Parser(
        prog="pcloud plan",
        description="Push objects to goals 10 to 15 cm away on a simulated table, planning with a learned "
        "model alone. A trial succeeds if the object ends within 3 cm. The first three are drawn as "
        "plan.gif.",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="tabletop, tabletop-visual, a model file or a run folder"
    )
    parser.add_argument("--trials", type=count, default=20, help="each has a new layout (default: 20)")
    parser.add_argument("--seed", type=natural, default=0, help="of the layouts and the search (default: 0)")
    parser.add_argument("--frames", type=count, default=120, help="the time for a trial (default: 120, 12 s)")
    parser.add_argument("--baselines", action="store_true", help="also plan with an untrained model; slow")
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
    from pcloud.planning.report import animate_trials
    from pcloud.planning.trials import POLICIES, check_model, run_trials, summarise

    path = locate(options.model)
    model = load(path, device=options.device)
    check_model(model, options.model)
    folder = expanded(options.out) if options.out else report_folder(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; name a folder for the animation")
    folder.mkdir(parents=True, exist_ok=True)  # fails now, if at all, and not after the trials

    outcomes = run_trials(model, options.trials, options.seed, options.frames, options.baselines, track)
    facts = {"model": options.model, "trials": options.trials, "seed": options.seed}
    summary: dict[str, Any] = facts | summarise(outcomes) | {"animation": str(folder / "plan.gif")}
    animate_trials(outcomes[""], options.seed, folder / "plan.gif")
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
