"""Pictures of scenes from above: labels, and where they are wrong."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

from pcloud.core.report.figures import AS_TEXT, name_keys, picture
from pcloud.scenes.report.above import View, view_from_above
from pcloud.scenes.report.class_colors import Color, class_colors
from pcloud.scenes.scoring.iou import Comparison, figures
from pcloud.shapes.datasets.shapes import UNLABELLED

BLANK = -2  # a pixel without a point
COLUMNS = 3
MOST_KEYS = 40
LONGEST_KEY = 24  # in letters
SPREAD = 3  # how many scenes a score shows besides the worst

NO_LABEL, WHITE = ("no label", to_rgb("#d9d9d9")), to_rgb("white")
VERDICTS = [("right", to_rgb("#a9c6d9")), ("wrong", to_rgb("#e00000"))]


@dataclass(frozen=True)
class Plan:
    """One picture from above."""

    image: np.ndarray  # (height, width, 3) bytes
    pixel: float  # in metres
    caption: str
    legend: list[tuple[str, Color]]


def plan_of(
    points: np.ndarray, labels: np.ndarray, names: dict[int, str], caption: str, up: str, scale: float = 1.0
) -> Plan:
    """A cloud coloured by (N,) ids among `names`. `scale` turns its units into metres."""
    view = view_from_above(points, up)
    ids = view.of(labels, BLANK)
    places = np.where(ids == BLANK, BLANK, UNLABELLED)
    for place, label in enumerate(names):
        places[ids == label] = place
    return _plan(view, places, _keys(list(names), list(names.values())), caption, scale)


class Gallery:
    """Watches a score go by, and keeps pictures of an even spread of its scenes and of the worst."""

    def __init__(self, count: int, up: str, scale: float = 1.0, plain: Callable[[str], str] = str) -> None:
        """For `count` scenes. Names pass through `plain`."""
        self.up, self.scale, self.plain = up, scale, plain
        self.wanted, self.step = set(np.linspace(0, count - 1, SPREAD).round().tolist()), 0
        self.spread: list[Plan] = []
        self.worst: list[Plan] = []  # empty while the worst is among the spread
        self.lowest = np.inf

    def __call__(self, comparison: Comparison) -> None:
        """Draw this scene if it is to be shown."""
        miou = figures(comparison.confusion)["miou"]
        if self.step in self.wanted:
            self.spread += self._plans(comparison)
        if miou < self.lowest:
            self.lowest, self.worst = miou, [] if self.step in self.wanted else self._plans(comparison)
        self.step += 1

    @property
    def plans(self) -> list[Plan]:
        """Truth, prediction and errors of each kept scene."""
        return self.spread + self.worst

    def _plans(self, comparison: Comparison) -> list[Plan]:
        view = view_from_above(comparison.scene.cloud.points, self.up)
        truth, predicted = view.of(comparison.truth, BLANK), view.of(comparison.predicted, BLANK)
        keys = _keys(comparison.classes.ids, [self.plain(name) for name in comparison.classes.names])
        scores, wrong = figures(comparison.confusion), np.where(truth < 0, truth, truth != predicted)
        return [
            _plan(view, truth, keys, f"{self.plain(comparison.scene.name)}\ntruth", self.scale),
            _plan(view, predicted, keys, f"mIoU {scores['miou']:.1%}\nprediction", self.scale),
            _plan(view, wrong, VERDICTS, f"accuracy {scores['accuracy']:.1%}\nerrors", self.scale),
        ]


def draw_plans(plans: Sequence[Plan], path: Path) -> None:
    """One plan or a grid of them, over one legend."""
    columns, rows = min(len(plans), COLUMNS), -(-len(plans) // COLUMNS)
    side = 9.0 if len(plans) == 1 else 4.8
    shapes = [np.clip(plan.image.shape[0] / plan.image.shape[1], 0.2, 1.3) for plan in plans]
    heights = [side * max(shapes[row * COLUMNS : (row + 1) * COLUMNS]) for row in range(rows)]
    keys = list(dict.fromkeys(key for plan in plans for key in plan.legend))
    keys.sort(key=lambda key: key in (NO_LABEL, *VERDICTS))
    shown, across = keys[:MOST_KEYS], int(side * columns // 1.7)
    height = sum(heights) + 0.6 * rows + 0.25 * (1 + len(shown) // across)
    with warnings.catch_warnings(), picture(path, side * columns, height) as figure:
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # such a letter is drawn as a box
        grid = figure.add_gridspec(rows, columns, height_ratios=heights)
        for place, plan in enumerate(plans):
            _draw(figure.add_subplot(grid[place]), plan)
        legend = figure.legend(
            [Patch(color=color) for _, color in shown],
            ["key"] * len(shown),
            loc="outside lower center",
            ncols=across,
            title=f"the first {len(shown)} of {len(keys)}" if len(keys) > len(shown) else None,
        )
        name_keys(legend, [name for name, _ in shown], LONGEST_KEY)


def _keys(ids: Sequence[int], names: Sequence[str]) -> list[tuple[str, Color]]:
    return list(zip(names, class_colors(ids, names), strict=True))


def _plan(view: View, places: np.ndarray, keys: list[tuple[str, Color]], caption: str, scale: float) -> Plan:
    """Colour an image of positions among `keys`."""
    keys = [*keys, ("", WHITE), NO_LABEL]  # which `BLANK` and `UNLABELLED` index from the end
    palette = np.rint(255 * np.array([color for _, color in keys])).astype(np.uint8)
    legend = [keys[place] for place in np.unique(places) if place != BLANK]
    return Plan(palette[places], view.pixel * scale, caption + ", below the ceiling" * view.cut, legend)


def _draw(axes: Axes, plan: Plan) -> None:
    axes.imshow(plan.image, origin="lower")
    axes.set_axis_off()
    axes.set_title(plan.caption, size=9, **AS_TEXT)
    most = plan.image.shape[1] * plan.pixel / 4
    length = max(
        bar for step in (1, 2, 5) if (bar := step * 10 ** np.floor(np.log10(most))) <= most or step == 1
    )
    axes.add_artist(AnchoredSizeBar(axes.transData, length / plan.pixel, f"{length:g} m", "lower left", 0.3))
