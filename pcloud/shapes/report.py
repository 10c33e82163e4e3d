"""The checks of shape models as parts of the report, and their pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcloud.core import Section, Summary, plain
from pcloud.core.invariance.harness import STAGES, Invariance
from pcloud.core.invariance.transforms import EXACT
from pcloud.core.report.clouds import by_label, draw_panels, make_panel, scatter_cloud
from pcloud.core.report.figures import AS_TEXT, picture
from pcloud.core.report.page import score_title
from pcloud.shapes import Classifier, PartScore, Segmenter, Shapes
from pcloud.shapes.scoring.robustness import CONDITIONS

FIGURE_NAMES = {"accuracy": "accuracy", "instance_miou": "instance mIoU", "same_label": "same label"}
COLUMNS = 4
FLOOR = 1e-9  # the least change that is drawn


def score_section(model: Classifier | Segmenter, summary: Summary) -> Section:
    """The figures that papers report, and a table by class, category or part."""
    conditions = {
        "under random rotations": summary["rotated"],
        "with inferred categories": summary.get("inferred"),
    }
    title = score_title(summary, *(words for words, holds in conditions.items() if holds))
    where = (
        f"on {summary['shapes']:,} {'randomly rotated ' if summary['rotated'] else ''}"
        f"{summary['split']} shapes of {summary['dataset']} ({summary['up']} up)."
    )
    return (_parts if isinstance(model, Segmenter) else _classes)(summary, title, where)


def _classes(summary: Summary, title: str, where: str) -> Section:
    headline = (
        f"Accuracy {summary['accuracy']:.2%}, mean class accuracy {summary['class_accuracy']:.2%}, {where}"
    )
    rows = [
        [name, str(row["shapes"]), f"{row['accuracy']:.1%}"] for name, row in summary["per_class"].items()
    ]
    pictures = {"-confusion.png": "The confusion matrix, shaded by the share of each true class."}
    if summary["mistakes"]:
        pictures["-mistakes.png"] = (
            "The worst mistakes: the true class fell farthest behind the predicted one."
        )
    return Section(
        title, headline, {"Accuracy by class": [["class", "shapes", "accuracy"], *rows]}, [], pictures
    )


def _parts(summary: Summary, title: str, where: str) -> Section:
    figures = (
        f"Instance mIoU {summary['instance_miou']:.2%}, class mIoU {summary['class_miou']:.2%}, "
        f"point accuracy {summary['point_accuracy']:.2%}"
    )
    if summary["inferred"]:
        figures += f", categories inferred rightly {summary['category_accuracy']:.2%}"
    if summary["per_category"]:
        rows = [
            [name, str(row["shapes"]), f"{row['miou']:.1%}"] for name, row in summary["per_category"].items()
        ]
        tables = {"mIoU by category": [["category", "shapes", "mIoU"], *rows]}
    else:
        rows = [[row["name"], str(label), f"{row['iou']:.1%}"] for label, row in summary["per_part"].items()]
        tables = {"IoU by part": [["part", "id", "IoU"], *rows]}
    pictures = {
        "-typical.png": "Typical shapes: the middle ones by mIoU.",
        "-worst.png": "The shapes of lowest mIoU.",
    }
    return Section(title, f"{figures}, {where}", tables, [], pictures)


def invariance_section(model: Classifier | Segmenter, summary: Summary) -> Section:
    """The verdict, label agreement, and each stage's median and largest change."""
    table = [["transform", "same label", *(f"{stage} median / largest" for stage in STAGES)]]
    for name, row in summary["transforms"].items():
        spreads = (
            " / ".join("not finite" if value is None else f"{value:.0e}" for value in row[stage].values())
            for stage in STAGES
        )
        title = name.replace("_", " ") + ("" if row["judged"] else " (not judged)")
        table.append([title, f"{row['label_agreement']:.2%}", *spreads])
    return Section(
        "Invariance",
        f"{'Invariant' if summary['passed'] else 'NOT invariant'} within {summary['tolerance']:g}, on "
        f"{summary['shapes']:,} {summary['split']} shapes of {summary['dataset']}.",
        {"Changes by transform": table},
        summary["failures"],
        {
            ".png": "One dot per trial; the dashed line is the tolerance. Changes below 1e-9 are drawn at "
            "1e-9. Resampling and noise alter the shape, so they are not judged."
        },
        failed=not summary["passed"],
    )


def draw_comparisons(score: PartScore, shapes: Shapes, items: Sequence[int], path: Path) -> None:
    """Each shape's truth, and its prediction beside it in the same colours."""
    panels = []
    for item in items:
        cloud = shapes.cloud(item)
        truth = score.truth[item]
        predicted = score.predicted[item]
        names = {
            row: plain(name)
            for row, name in enumerate(score.scheme.names.values())
            if row in truth or row in predicted
        }
        captions = f"{plain(shapes.names[item])}\ntruth", f"mIoU {score.shape_iou(item):.0%}\nprediction"
        for labels, caption in zip((truth, predicted), captions, strict=True):
            panels.append(make_panel(cloud, caption, by_label(labels, names), up=shapes.up))
    draw_panels(panels, path)


def draw_shapes(shapes: Sequence[tuple[np.ndarray, str]], path: Path) -> None:
    """A grid of clouds, with z up and coloured by height, each under its caption."""
    rows = -(-len(shapes) // COLUMNS)
    with picture(path, 2.4 * COLUMNS, 2.7 * rows) as figure:
        for place, (points, caption) in enumerate(shapes):
            axes = figure.add_subplot(rows, COLUMNS, place + 1)
            scatter_cloud(axes, points)
            axes.set_title(caption, size=9, **AS_TEXT)


def draw_changes(result: Invariance, tolerance: float, path: Path) -> None:
    """One dot per trial: how much each stage changed under each transform."""
    jitter = np.random.default_rng(0)
    with picture(path, 10, 3.4) as figure:
        for axes, stage in zip(
            figure.subplots(1, len(STAGES), sharex=True, sharey=True), STAGES, strict=True
        ):
            for row, (name, stages) in enumerate(result.changes.items()):
                changes = np.maximum(stages.get(stage, np.empty(0)), FLOOR)
                colors = np.where(changes > tolerance, "tab:red", "tab:blue") if name in EXACT else "grey"
                heights = row + jitter.uniform(-0.3, 0.3, len(changes))
                axes.scatter(changes, heights, s=6, c=colors, alpha=0.5, linewidths=0)
            axes.axvline(tolerance, color="black", linestyle="--", linewidth=0.8)
            axes.set(xscale="log", title=stage, xlabel="largest change in a trial")
        axes.set_yticks(range(len(result.changes)), [name.replace("_", " ") for name in result.changes])
        axes.invert_yaxis()


def robustness_section(model: object, summary: Summary) -> Section:
    """The score under each condition."""
    metric = summary["metric"]
    figures = summary["conditions"]
    columns = [name for name in (metric, "same_label") if any(name in own for own in figures.values())]
    rows = [
        [
            CONDITIONS[name][0],
            f"{own['points']:,.0f}",
            *(f"{own[key]:.1%}" if key in own else "" for key in columns),
        ]
        for name, own in figures.items()
    ]
    worst = min(figures, key=lambda name: figures[name][metric])
    return Section(
        f"Robustness: {summary['split']}",
        f"The lowest {FIGURE_NAMES[metric]} is {figures[worst][metric]:.1%} ({CONDITIONS[worst][0]}), on "
        f"{summary['shapes']:,} {summary['split']} shapes of {summary['dataset']} ({summary['up']} up).",
        {"By condition": [["condition", "points", *(FIGURE_NAMES[name] for name in columns)], *rows]},
        ["Lengths are in radii of the shape."],
        {
            ".png": "The score under each condition.",
            "-examples.png": "One shape under each, without what is set aside.",
        },
    )


def draw_robustness(summary: Summary, path: Path) -> None:
    """A bar for each condition."""
    scores = {
        CONDITIONS[name][0]: 100 * own[summary["metric"]] for name, own in summary["conditions"].items()
    }
    with picture(path, 8, 0.8 + 0.3 * len(scores)) as figure:
        axes = figure.subplots()
        axes.bar_label(axes.barh(list(scores), list(scores.values())), fmt="%.1f", padding=3)
        axes.set(xlabel=f"{FIGURE_NAMES[summary['metric']]}, %", xlim=(0, 105))
        axes.invert_yaxis()
