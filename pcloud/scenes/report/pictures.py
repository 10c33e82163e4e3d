"""Pictures of scenes from above: labels, and where they are wrong."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from pcloud.core import UNLABELLED, plain
from pcloud.core.report.figures import AS_TEXT, name_keys, picture
from pcloud.scenes.geometry import metres_per_unit
from pcloud.scenes.report.above import View, view_from_above
from pcloud.scenes.scoring.iou import Comparison, figures

Color = tuple[float, float, float]

USUAL = {
    "unclassified": "#8e6bbf",
    "ground": "#d2b48c",
    "low vegetation": "#c2e07a",
    "medium vegetation": "#63b94d",
    "high vegetation": "#1b6e35",
    "vegetation": "#2e8b40",
    "tree": "#2e8b40",
    "building": "#d1495b",
    "water": "#3d8fd9",
    "rail": "#5b3a29",
    "road surface": "#55595f",
    "bridge deck": "#f2b705",
    "car": "#2f6fde",
    "bicycle": "#52e0e0",
    "motorcycle": "#148f9e",
    "truck": "#1b2a80",
    "other vehicle": "#8fb4ff",
    "person": "#ff2fc0",
    "bicyclist": "#b5179e",
    "motorcyclist": "#6a0d5b",
    "road": "#55595f",
    "parking": "#a58fc9",
    "sidewalk": "#e3c9a0",
    "other ground": "#8c7a4f",
    "fence": "#f28e2b",
    "trunk": "#6b3e12",
    "terrain": "#b5d96b",
    "pole": "#ffe119",
    "traffic sign": "#000000",
    "ceiling": "#9fd8cb",
    "floor": "#d2b48c",
    "wall": "#55595f",
    "beam": "#ffe119",
    "column": "#b5179e",
    "window": "#52c4f0",
    "door": "#6b3e12",
    "table": "#f28e2b",
    "chair": "#d1495b",
    "sofa": "#ff9ecb",
    "bookcase": "#2e8b40",
    "board": "#1b2a80",
    "clutter": "#8e6bbf",
}
BLANK = -2  # a pixel without a point
COLUMNS = 3
MOST_KEYS = 40
LONGEST_KEY = 24  # in letters
SPREAD = 3  # how many scenes a score shows besides the worst

NO_LABEL = ("no label", to_rgb("#d9d9d9"))
WHITE = to_rgb("white")
VERDICTS = [("right", to_rgb("#a9c6d9")), ("wrong", to_rgb("#e00000"))]


def class_colors(ids: Sequence[int], names: Sequence[str]) -> list[Color]:
    """The colour that maps give a class of that name, or else one that its id picks."""
    colors: list[Color] = []
    for label, name in zip(ids, names, strict=True):
        words = re.sub(r"[\s_-]+", " ", name.casefold())
        usual = USUAL.get(words) or USUAL.get(words.removesuffix("s"))
        if usual and to_rgb(usual) not in colors:
            colors.append(to_rgb(usual))
        else:
            colors.append(to_rgb(colormaps["turbo"]((0.1 + label * 0.618) % 1)))
    return colors


@dataclass(frozen=True)
class TopView:
    """One picture from above."""

    image: np.ndarray  # (height, width, 3) bytes
    pixel: float  # in metres
    caption: str
    legend: list[tuple[str, Color]]


def top_view(
    points: np.ndarray, labels: np.ndarray, names: dict[int, str], caption: str, up: str, scale: float = 1.0
) -> TopView:
    """A cloud coloured by (N,) ids among `names`. `scale` turns its units into metres."""
    view = view_from_above(points, up)
    ids = view.of(labels, BLANK)
    places = np.where(ids == BLANK, BLANK, UNLABELLED)
    for place, label in enumerate(names):
        places[ids == label] = place
    return _top_view(view, places, _keys(list(names), list(names.values())), caption, scale)


class Gallery:
    """Watches a score go by, and keeps pictures of an even spread of its scenes and of the worst."""

    def __init__(self, count: int, up: str, scale: float | None = None) -> None:
        """For `count` scenes."""
        self.up = up
        self.scale = scale
        self.wanted = set(np.linspace(0, count - 1, SPREAD).round().tolist())
        self.step = 0
        self.spread: list[TopView] = []
        self.worst: list[TopView] = []  # empty while the worst is among the spread
        self.lowest = np.inf

    def __call__(self, comparison: Comparison) -> None:
        """Draw this scene if it is to be shown."""
        miou = figures(comparison.confusion)["miou"]
        if self.step in self.wanted:
            self.spread += self._top_views(comparison)
        if miou < self.lowest:
            self.lowest = miou
            self.worst = [] if self.step in self.wanted else self._top_views(comparison)
        self.step += 1

    @property
    def top_views(self) -> list[TopView]:
        """Truth, prediction and errors of each kept scene."""
        return self.spread + self.worst

    def _top_views(self, comparison: Comparison) -> list[TopView]:
        view = view_from_above(comparison.scene.cloud.points, self.up)
        truth, predicted = view.of(comparison.truth, BLANK), view.of(comparison.predicted, BLANK)
        keys = _keys(comparison.classes.ids, comparison.classes.names)
        scores = figures(comparison.confusion)
        source = comparison.scene.cloud.las
        scale = metres_per_unit(source and source.header, self.scale).horizontal
        wrong = np.where(truth < 0, truth, truth != predicted)
        return [
            _top_view(view, truth, keys, f"{plain(comparison.scene.name)}\ntruth", scale),
            _top_view(view, predicted, keys, f"mIoU {scores['miou']:.1%}\nprediction", scale),
            _top_view(view, wrong, VERDICTS, f"accuracy {scores['accuracy']:.1%}\nerrors", scale),
        ]


def draw_top_views(top_views: Sequence[TopView], path: Path) -> None:
    """One top view or a grid of them, over one legend."""
    columns = min(len(top_views), COLUMNS)
    rows = -(-len(top_views) // COLUMNS)
    side = 9.0 if len(top_views) == 1 else 4.8
    shapes = [np.clip(top.image.shape[0] / top.image.shape[1], 0.2, 1.3) for top in top_views]
    heights = [side * max(shapes[row * COLUMNS : (row + 1) * COLUMNS]) for row in range(rows)]
    keys = list(dict.fromkeys(key for top in top_views for key in top.legend))
    keys.sort(key=lambda key: key in (NO_LABEL, *VERDICTS))
    shown = keys[:MOST_KEYS]
    across = int(side * columns // 1.7)
    height = sum(heights) + 0.6 * rows + 0.25 * (1 + len(shown) // across)
    with picture(path, side * columns, height) as figure:
        grid = figure.add_gridspec(rows, columns, height_ratios=heights)
        for place, top in enumerate(top_views):
            _draw(figure.add_subplot(grid[place]), top)
        legend = figure.legend(
            [Patch(color=color) for _, color in shown],
            ["key"] * len(shown),
            loc="outside lower center",
            ncols=across,
            title=f"the first {len(shown)} of {len(keys)}" if len(keys) > len(shown) else None,
        )
        name_keys(legend, [name for name, _ in shown], LONGEST_KEY)


def _keys(ids: Sequence[int], names: Sequence[str]) -> list[tuple[str, Color]]:
    return list(zip(map(plain, names), class_colors(ids, names), strict=True))


def _top_view(
    view: View, places: np.ndarray, keys: list[tuple[str, Color]], caption: str, scale: float
) -> TopView:
    """Colour an image of positions among `keys`."""
    keys = [*keys, ("", WHITE), NO_LABEL]  # which `BLANK` and `UNLABELLED` index from the end
    palette = np.rint(255 * np.array([color for _, color in keys])).astype(np.uint8)
    legend = [keys[place] for place in np.unique(places) if place != BLANK]
    return TopView(
        palette[places], view.pixel * scale, f"{caption}, below the ceiling" if view.cut else caption, legend
    )


def _draw(axes: Axes, top: TopView) -> None:
    axes.imshow(top.image, origin="lower")
    axes.set_axis_off()
    axes.set_title(top.caption, size=9, **AS_TEXT)
    most = top.image.shape[1] * top.pixel / 4
    length = max(
        bar for step in (1, 2, 5) if (bar := step * 10 ** np.floor(np.log10(most))) <= most or step == 1
    )
    axes.add_artist(AnchoredSizeBar(axes.transData, length / top.pixel, f"{length:g} m", "lower left", 0.3))
