"""A visual model's score as a part of the report."""

from pcloud.core import Section, Summary, Table, counted
from pcloud.dynamics.report.sections import FIGURES, left_out, task
from pcloud.video.scoring.changes import VISIBLE
from pcloud.video.scoring.images import MEASURES, METHODS, key

TITLES = {
    "ssim": "SSIM, whole image",
    "psnr": "PSNR, whole image",
    "changed_ssim": "SSIM, changed pixels",
    "changed_psnr": "PSNR, changed pixels",
}
NAMES = {
    "model": "model",
    "frozen": "frozen frame",
    "robot_only": "robot only",
    "other_actions": "other actions",
    "flat": "flat colour",
}


def rollout_section(model: object, summary: Summary) -> Section:
    """Tables, curves, and the animations of one video."""
    return Section(
        f"Rollouts: {summary['split']}",
        headline(summary),
        {"The model and the baselines": table(summary)},
        remarks(summary),
        {
            "-curves.png": "Each measure against the horizon.",
            ".gif": f"Episode {summary['shown']}. Step 0 is the last frame that the model was given.",
            "-view.gif": "The same prediction from where no camera stood. What no camera saw is missing.",
        },
        {"Each episode, over all steps": episode_table(summary)},
        failed=bool(summary["diverged"]),
    )


def table(summary: Summary) -> Table:
    """Each measure over all steps and at the last, for the model and the baselines."""
    methods = [method for method in METHODS if method not in summary["skipped"]]
    failed = {"model": summary["diverged"], **summary["diverged_baselines"]}
    last = {name: curve[-1] for name, curve in summary["curves"].items()}
    rows = [
        [
            *(TITLES[measure], FIGURES[figure]),
            *("diverged" if failed.get(method) else _cell(figures, measure, method) for method in methods),
        ]
        for measure in MEASURES
        for figure, figures in {"mean_over_steps": summary, "last_step": last}.items()
    ]
    return [["measure", "figure", *(NAMES[method] for method in methods)], *rows]


def episode_table(summary: Summary) -> Table:
    """The model and the frozen frame in each video, over all steps."""
    columns = [(measure, method) for measure in ("ssim", "changed_psnr") for method in ("model", "frozen")]
    rows = [
        [
            *(name, f"{sum(own['changed_pixels']):,}"),
            *(
                "diverged" if method == "model" and name in summary["diverged"] else _cell(own, what, method)
                for what, method in columns
            ),
        ]
        for name, own in summary["per_episode"].items()
    ]
    titles = (TITLES[measure] if method == "model" else NAMES[method] for measure, method in columns)
    return [["episode", "changed pixels", *titles], *rows]


def headline(summary: Summary) -> str:
    """SSIM on the whole image and on the changed pixels, beside the simplest baselines'."""
    if summary["diverged"]:
        return f"The model DIVERGED in {len(summary['diverged']):,} of its rollouts: {task(summary)}."
    ssim, changed = (
        "{} (frozen frame {}, flat colour {})".format(
            *(_cell(summary, measure, method) for method in ("model", "frozen", "flat"))
        )
        for measure in ("ssim", "changed_ssim")
    )
    changed = f", and on changed pixels {changed}" if any(summary["changed_pixels"]) else ""
    return f"Over {task(summary)}: SSIM {ssim}{changed}."


def remarks(summary: Summary) -> list[str]:
    """What a reader must know to judge the figures."""
    pixels = summary["changed_pixels"]
    lines = [
        f"Changed pixels ({sum(pixels):,} in all) differ from the last given frame by {VISIBLE} of 255 or "
        "more, and show a free object in either frame and the robot in neither.",
        "Robot only: the model's picture with every object left in place.",
    ]
    if summary["skipped"]:
        lines.append("There is no baseline of other actions: it needs a second video that is long enough.")
    else:
        lines[-1] += " Other actions: the model, given the next episode's robot motion."
    if guessed := len(summary["without_kinds"]):
        lines.append(
            f"No pixel kinds in {counted(guessed, 'video')}: there the robot is what lies near its "
            "points or has no depth, and any other change counts, a shadow's too."
        )
    if empty := pixels.count(0):
        lines.append(f"Left out of the changed pixels' means: {counted(empty, 'step')} with none.")
    lines += [
        f"The baseline '{NAMES[method]}' diverged in {counted(len(names), 'episode')}."
        for method, names in summary["diverged_baselines"].items()
    ]
    return lines + left_out(summary)


def _cell(figures: Summary, measure: str, method: str) -> str:
    if (value := figures[key(measure, method)]) is None:
        return "none"
    return f"{value:.2f} dB" if measure.endswith("psnr") else f"{value:.4f}"
