"""One look for all pictures, and the charts that any family can use. They are drawn without a window."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import MaxNLocator

from pcloud.core.report.fonts import make_legible
from pcloud.io.atomic import replacing

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
AS_TEXT: dict[str, Any] = {"parse_math": False}  # a user's name with dollar signs is not a formula
CURVES = "curves.png"


@contextmanager
def picture(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of that size in inches, and then save it."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        make_legible(figure)
        with replacing(path) as temporary:
            figure.savefig(temporary)


def name_keys(legend: Legend, names: Sequence[str], longest: int) -> None:
    """Put names into a finished legend: some versions of matplotlib hide those that start with `_`."""
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name if len(name) <= longest else name[: longest - 1] + "…", **AS_TEXT)


def draw_curves(history: list[dict[str, float]], figure_name: str, path: Path) -> None:
    """Loss and the task's own figure, such as accuracy or rollout error, against the epoch."""

    with picture(path, 9, 3.2) as figure:
        for axes, metric in zip(figure.subplots(1, 2), ("loss", figure_name), strict=True):
            for prefix, label in (("train", "training (augmented)"), ("val", "validation")):
                key = f"{prefix}_{metric}"
                rows = [row for row in history if key in row]
                axes.plot([row["epoch"] for row in rows], [row[key] for row in rows], ".-", label=label)
            axes.set(xlabel="epoch", ylabel=metric.replace("_", " "))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
        axes.legend()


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
