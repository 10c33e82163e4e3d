"""Pictures of a classifier's score."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import PowerNorm

from pcloud.core.report.clouds import scatter_cloud
from pcloud.core.report.figures import AS_TEXT, picture

COLUMNS = 4


def draw_confusion(confusion: np.ndarray, classes: Sequence[str], path: Path, percent: bool = False) -> None:
    """Counts, shaded by their share of the true class; or those shares, where counts would be too long."""
    size = max(5.0, 1.5 + 0.21 * len(classes))
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    with picture(path, size, size) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
        axes.set_xticks(range(len(classes)), classes, rotation=90, **AS_TEXT)
        axes.set_yticks(range(len(classes)), classes, **AS_TEXT)
        axes.set(xlabel="predicted", ylabel="true")
        cells = np.rint(100 * shares).astype(int) if percent else confusion
        for row, column in np.argwhere(cells).tolist():
            color = "white" if shares[row, column] > 0.4 else "black"
            axes.text(column, row, str(cells[row, column]), ha="center", va="center", size=7, color=color)


def draw_shapes(shapes: Sequence[tuple[np.ndarray, str]], path: Path) -> None:
    """A grid of clouds, with z up and coloured by height, each under its caption."""
    rows = -(-len(shapes) // COLUMNS)
    with picture(path, 2.4 * COLUMNS, 2.7 * rows) as figure:
        for place, (points, caption) in enumerate(shapes):
            axes = figure.add_subplot(rows, COLUMNS, place + 1)
            scatter_cloud(axes, points)
            axes.set_title(caption, size=9, **AS_TEXT)
