"""A rollout score as a part of the report."""

from pcloud.core import Section, Summary, Table, counted
from pcloud.dynamics.scoring import MEASURES, METHODS

TITLES = {
    "error": "error, all free",
    "moved_error": "error, moved",
    "chamfer": "Chamfer distance, all free",
    "still_drift": "drift, still",
}
FIGURES = {"last_step": "last step", "mean_over_steps": "mean over steps"}
NAMED = 5  # how many diverged episodes a remark lists


def rollout_section(model: object, summary: Summary) -> Section:
    """Tables, curves, and the animation of one episode."""
    shown = (
        f"Episode {summary['shown']}. Errors are in the data's units. In ParaView, open prediction.pvd and "
        "truth.pvd in the folder of frames beside this page."
    )
    return Section(
        f"Rollouts: {summary['split']}",
        headline(summary),
        {"The model and the baselines": table(summary)},
        remarks(summary),
        {"-curves.png": "Each measure against the horizon.", ".gif": shown},
        {"The model at the last step of each episode": episode_table(summary)},
        failed=bool(summary["diverged"]),
    )


def table(summary: Summary) -> Table:
    """Each measure at the last step and over all steps, for the model and the baselines."""
    rows = [
        [
            *(TITLES[measure], f"{summary['particles'][group]:,}", title),
            *(_cell(summary, measure, method, figure) for method in METHODS),
        ]
        for measure, group in MEASURES.items()
        for figure, title in FIGURES.items()
    ]
    return [["measure", "particles", "figure", *(method.replace("_", " ") for method in METHODS)], *rows]


def episode_table(summary: Summary) -> Table:
    """The model's figures at the last step of each episode."""
    rows = [
        [
            name,
            *(f"{count:,}" for count in own["particles"].values()),
            *(_cell(own, measure, "model", "last_step") for measure in MEASURES),
        ]
        for name, own in summary["per_episode"].items()
    ]
    return [["episode", *summary["particles"], *TITLES.values()], *rows]


def task(summary: Summary) -> str:
    """The horizon and the data."""
    time = f" ({summary['steps'] * summary['dt']:.3g} s)" if summary["dt"] else ""
    return (
        f"{counted(summary['steps'], 'step')}{time} from frame {summary['start']}, in "
        f"{counted(summary['episodes'], 'episode')} of {summary['dataset']} ({summary['split']})"
    )


def headline(summary: Summary) -> str:
    """The error of the particles that moved, or of all free ones if none did."""
    if summary["diverged"]:
        return f"The model DIVERGED in {len(summary['diverged']):,} of its rollouts: {task(summary)}."
    if not summary["particles"]["free"]:
        return f"No particle is free, so there is nothing to score: {task(summary)}."
    if "position_error" in summary and summary["poses_to_the_end"]:
        return f"{poses(summary)}. The table is of {task(summary)}."
    measure, who = ("moved_error", "that moved") if summary["particles"]["moved"] else ("error", "")
    cells = {method: _cell(summary, measure, method, "last_step") for method in METHODS}
    baselines = ", ".join(f"{method.replace('_', ' ')} {cells[method]}" for method in METHODS[1:])
    subject = f"Error of the free particles {who}".rstrip()
    return f"{subject} after {task(summary)}: {cells['model']} ({baselines})."


def poses(summary: Summary) -> str:
    """The errors of rigid bodies."""
    model, still = (
        f"{summary['position_error' + end]:.4g} and {summary['rotation_error_degrees' + end]:.1f} degrees"
        for end in ("", "_nothing_moves")
    )
    span = "to each episode's end" if summary["poses_to_the_end"] else "over those steps"
    return f"The rigid bodies' mean errors of position and rotation {span}: {model} (nothing moves {still})"


def remarks(summary: Summary) -> list[str]:
    """What a reader must know to judge the figures."""
    moved, still = summary["thresholds"]["moved"], summary["thresholds"]["still"]
    lines = [
        "Distances are in the data's units, and every particle of every episode counts once. "
        f"Moved: at least {moved:g}. Still: at most {still:g}."
    ]
    if summary["particles"]["free"] and not summary["particles"]["moved"]:
        lines.append(f"No particle moved by {moved:g}; set --moved to suit the data's units.")
    if "position_error" in summary and not summary["poses_to_the_end"]:
        lines.append(f"{poses(summary)}.")
    return lines + left_out(summary)


def left_out(summary: Summary) -> list[str]:
    """The episodes that were too short, and those that diverged."""
    lines = []
    if short := len(summary["too_short"]):
        lines.append(
            f"Left out: {counted(short, 'episode')} of fewer than "
            f"{summary['start'] + summary['steps'] + 1} frames."
        )
    lines += [f"Episode {name} diverged: {why}." for name, why in list(summary["diverged"].items())[:NAMED]]
    if summary["diverged"]:
        lines.append("So the model has no overall figures; the report has those of each episode.")
    return lines


def _cell(figures: Summary, measure: str, method: str, figure: str) -> str:
    if not figures["particles"][MEASURES[measure]]:
        return "none"
    value = figures[measure][method][figure]
    return "diverged" if value is None else f"{value:.4g}"
