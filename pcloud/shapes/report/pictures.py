"""Pictures of a segmenter's score."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pcloud.core.report.clouds import by_label, draw_panels, make_panel
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.scoring.segmentation import PartScore


def draw_comparisons(
    score: PartScore, shapes: Shapes, items: Sequence[int], path: Path, plain: Callable[[str], str] = str
) -> None:
    """Each shape's truth, and its prediction beside it in the same colours. Names pass through `plain`."""
    panels = []
    for item in items:
        cloud, truth, predicted = shapes.cloud(item), score.truth[item], score.predicted[item]
        names = {
            row: plain(name)
            for row, name in enumerate(score.scheme.names.values())
            if row in truth or row in predicted
        }
        captions = f"{plain(shapes.names[item])}\ntruth", f"mIoU {score.shape_iou(item):.0%}\nprediction"
        for labels, caption in zip((truth, predicted), captions, strict=True):
            panels.append(make_panel(cloud, caption, by_label(labels, names), up=shapes.up))
    draw_panels(panels, path)
