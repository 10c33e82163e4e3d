"""A scene segmenter's score as a part of the report."""

from pcloud.core import Section, Summary, counted
from pcloud.core.report.page import score_title

PICTURES = {
    "-above.png": "From above, with the highest point of each pixel: a spread of the scenes, and the one of "
    "lowest mIoU.",
    "-confusion.png": "The confusion matrix, in per cent of each true class.",
}


def score_section(model: object, summary: Summary) -> Section:
    """The figures that papers report, and each class's IoU."""
    headline = (
        f"mIoU {summary['miou']:.2%} over the {counted(len(summary['per_class']), 'class', 'classes')} "
        f"present, accuracy {summary['accuracy']:.2%}, on {summary['points']:,} points in "
        f"{counted(summary['scenes'], summary['split'] + ' scene')} of "
        f"{summary['dataset']} ({summary['up']} up)."
    )
    rows = [
        [
            f"{name} (not in the model)" if name in summary["unknown_classes"] else name,
            *(str(row["label"]), f"{row['points']:,}", f"{row['iou']:.1%}"),
        ]
        for name, row in summary["per_class"].items()
    ]
    tables = {"IoU by class": [["class", "id", "points", "IoU"], *rows]}
    return Section(score_title(summary), headline, tables, _remarks(summary), PICTURES)


def _remarks(summary: Summary) -> list[str]:
    remarks = []
    left = summary["unlabelled_points"]
    if left > 0.01 * summary["points"]:
        every = (
            ". To score every class in your files, set --data.name scenes"
            if summary["dataset"] == "lidarhd"
            else ""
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
