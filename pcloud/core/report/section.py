"""Results as rows of text, the same in the terminal and in the report. The first row is the header."""

from typing import Any

from pcloud.core.invariance.harness import STAGES
from pcloud.graphs import report as graph_tables

Table = list[list[str]]


def score_table(summary: dict[str, Any]) -> Table:
    """Accuracy by class; IoU by class for scenes; for parts, IoU by category or, without any, by part."""
    if "per_output" in summary:
        return graph_tables.table(summary)
    if "per_scene" in summary:
        rows = [
            [
                name + " (not in the model)" * (name in summary["unknown_classes"]),
                *(str(row["label"]), f"{row['points']:,}", f"{row['iou']:.1%}"),
            ]
            for name, row in summary["per_class"].items()
        ]
        return [["class", "id", "points", "IoU"], *rows]
    if summary.get("per_category"):
        rows = [
            [name, str(row["shapes"]), f"{row['miou']:.1%}"] for name, row in summary["per_category"].items()
        ]
        return [["category", "shapes", "mIoU"], *rows]
    if "per_part" in summary:
        rows = [[row["name"], str(label), f"{row['iou']:.1%}"] for label, row in summary["per_part"].items()]
        return [["part", "id", "IoU"], *rows]
    rows = [
        [name, str(row["shapes"]), f"{row['accuracy']:.1%}"] for name, row in summary["per_class"].items()
    ]
    return [["class", "shapes", "accuracy"], *rows]


def score_headline(summary: dict[str, Any]) -> str:
    """The figures that papers report."""
    if "per_output" in summary:
        return graph_tables.headline(summary)
    if "per_scene" in summary:
        return (
            f"mIoU {summary['miou']:.2%} over the {counted(len(summary['per_class']), 'class', 'classes')} "
            f"present, accuracy {summary['accuracy']:.2%}, on {summary['points']:,} points in "
            f"{counted(summary['scenes'], summary['split'] + ' scene', summary['split'] + ' scenes')} of "
            f"{summary['dataset']} ({summary['up']} up)."
        )
    if "instance_miou" in summary:
        figures = (
            f"Instance mIoU {summary['instance_miou']:.2%}, class mIoU {summary['class_miou']:.2%}, "
            f"point accuracy {summary['point_accuracy']:.2%}"
        )
        if summary["inferred"]:
            figures += f", categories inferred rightly {summary['category_accuracy']:.2%}"
    else:
        figures = f"Accuracy {summary['accuracy']:.2%}, mean class accuracy {summary['class_accuracy']:.2%}"
    return (
        f"{figures}, on {summary['shapes']:,} {'randomly rotated ' if summary['rotated'] else ''}"
        f"{summary['split']} shapes of {summary['dataset']} ({summary['up']} up)."
    )


def score_remarks(summary: dict[str, Any]) -> list[str]:
    """What a reader must know to judge a score on scenes."""
    remarks, left = [], summary.get("unlabelled_points", 0)
    if "per_scene" in summary and left > 0.01 * summary["points"]:
        every = ". To score every class in your files, set --data.name scenes" * (
            summary["dataset"] == "lidarhd"
        )
        remarks.append(
            f"{left / (left + summary['points']):.0%} of the points are not scored: they have no label, or "
            f"one that {summary['dataset']} ignores{every}."
        )
    if summary.get("unknown_classes"):
        rest = "" if summary["known_miou"] is None else f" Without them, mIoU is {summary['known_miou']:.2%}."
        remarks.append(
            f"The model has no class for {', '.join(summary['unknown_classes'])}, so those points count as "
            f"wrong.{rest} Pass their ids in --data.unlabelled to leave them out."
        )
    if summary.get("missing"):
        remarks.append(f"Scenes lack what the model uses: {', '.join(summary['missing'])}.")
    if summary.get("units"):
        remarks.append(f"{summary['units']}.")
    return remarks


def invariance_table(summary: dict[str, Any]) -> Table:
    """Label agreement, and each stage's median and largest change."""
    table = [["transform", "same label", *(f"{stage} median / largest" for stage in STAGES)]]
    for name, row in summary["transforms"].items():
        spreads = (
            " / ".join("not finite" if value is None else f"{value:.0e}" for value in row[stage].values())
            for stage in STAGES
        )
        title = name.replace("_", " ") + ("" if row["judged"] else " (not judged)")
        table.append([title, f"{row['label_agreement']:.2%}", *spreads])
    return table


def invariance_headline(summary: dict[str, Any]) -> str:
    """The verdict."""
    return (
        f"{'Invariant' if summary['passed'] else 'NOT invariant'} within {summary['tolerance']:g}, on "
        f"{summary['shapes']:,} {summary['split']} shapes of {summary['dataset']}."
    )


def counted(count: int, one: str, many: str) -> str:
    """Such as "1 scene" or "2 scenes"."""
    return f"{count:,} {one if count == 1 else many}"
