"""Pictures of clouds, coloured by height, by their own colours, or by a value per point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Patch, Rectangle
from scipy.spatial import cKDTree

from pcloud.cloud import PointCloud
from pcloud.core.report.figures import AS_TEXT, name_keys, picture
from pcloud.core.terminal import plain
from pcloud.errors import InputError
from pcloud.geometry.axes import turn_upright
from pcloud.geometry.meshes import sample_surface
from pcloud.geometry.strays import screen_to_draw

# Seen from the front right and a little above: screen x, screen y, and nearness.
VIEW = np.array([[0.819, 0.574, 0], [-0.215, 0.307, 0.927], [0.532, -0.759, 0.375]])
MOST_POINTS = 100_000  # a picture has too few pixels to show more
MOST_KEYS = 20  # how many colours a legend tells apart
LONGEST_KEY = 18  # in letters
COLUMNS = 4
SCALE = "viridis"
GREY = (0.75, 0.75, 0.75)
DARK = (0.22, 0.24, 0.27)


@dataclass(frozen=True)
class Coloring:
    """A colour for each point, and what the colours mean."""

    colors: np.ndarray  # (N, 3) in 0..1
    legend: list[tuple[str, np.ndarray]] = field(default_factory=list)  # for labels
    limits: tuple[float, float] | None = None  # for values on a scale


@dataclass(frozen=True)
class Panel:
    """One cloud of a picture, thinned to what can be seen."""

    points: np.ndarray  # (n, 3) with z up
    coloring: Coloring
    caption: str


def by_label(labels: np.ndarray, names: Mapping[int, str]) -> Coloring:
    """One colour for each id in `names`, in their order. Other labels are grey."""
    # tab20 pairs each strong colour with a pale one; the strong ones go first.
    palette = colormaps["tab20"](np.r_[0:MOST_KEYS:2, 1:MOST_KEYS:2])[:, :3]
    if len(names) > MOST_KEYS:
        palette = colormaps["turbo"](np.arange(len(names)) * 0.618 % 1)[:, :3]
    colors = np.full((len(labels), 3), GREY)
    legend = []
    for (label, name), color in zip(names.items(), palette, strict=False):
        if (rows := labels == label).any():
            colors[rows] = color
            legend.append((plain(name), color))
    return Coloring(colors, legend)


def by_value(values: np.ndarray) -> Coloring:
    """A scale from the 1st to the 99th percentile, so that outliers do not flatten it. NaN is grey."""
    values = values.astype(np.float64)
    finite = np.isfinite(values)
    if not finite.any():
        return Coloring(np.full((len(values), 3), GREY))
    low, high = np.percentile(values[finite], [1, 99])
    if low == high:
        low, high = values[finite].min(), values[finite].max()
    if low == high:
        low = low - 0.5
        high = high + 0.5
    colors = colormaps[SCALE]((values - low) / (high - low))[:, :3]
    colors[~finite] = GREY
    return Coloring(colors, limits=(low, high))


def by_field(cloud: PointCloud, name: str) -> Coloring:
    """A legend if the field holds text or a few whole numbers, and otherwise a scale.

    Raises:
        InputError: there is no such field, or it has several columns.
    """
    if name not in cloud.fields:
        others = f"choose one of {', '.join(cloud.fields)}" if cloud.fields else "it has no fields"
        raise InputError(f"there is no field {name!r}; {others}")
    values = np.asarray(cloud.fields[name]).reshape(len(cloud), -1)
    if values.shape[1] != 1:
        raise InputError(f"the field {name!r} has {values.shape[1]} columns; choose one with a single column")
    if values.dtype.kind not in "biuf":
        words, labels = np.unique(values[:, 0].astype(str), return_inverse=True)
        return by_label(labels, dict(enumerate(words.tolist())))
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) <= MOST_KEYS and (distinct == distinct.astype(np.float64).round()).all():
        return by_label(values[:, 0], {int(value): str(int(value)) for value in distinct})
    return by_value(values[:, 0])


def needs_dark_ground(colors: np.ndarray) -> bool:
    """Whether more of (N, 3) colours would vanish on white than on `DARK`, and so many that it matters."""
    pale = np.mean(colors.min(axis=1) > 0.85)
    return bool(pale > max(0.2, np.mean(np.abs(colors - DARK).max(axis=1) < 0.15)))


def scatter_cloud(axes: Axes, points: np.ndarray, colors: np.ndarray | None = None, *, up: str = "z") -> None:
    """Draw one cloud, at any place and in any unit, without the rows that `screen_to_draw` sets aside.

    Args:
        axes: plain 2-D axes.
        points: (N, 3).
        colors: (N, 3) in 0..1, such as `by_label(labels, names).colors`. By default, by height.
        up: the axis that points up.
    """
    axes.set_axis_off()
    rows = np.flatnonzero(screen_to_draw(PointCloud(points)).kept)
    if len(rows) == 0:
        return
    points = turn_upright(points[rows] - points[rows[0]], up)
    colors = by_value(points[:, 2]).colors if colors is None else np.clip(np.nan_to_num(colors[rows]), 0, 1)
    seen = points @ VIEW.T
    seen -= (seen.min(axis=0) + seen.max(axis=0)) / 2
    seen /= np.abs(seen[:, :2]).max() or 1.0
    order = np.argsort(seen[:, 2])
    x, y, near = seen[order].T
    # Dots share out a fixed part of the axes' area, and nearer ones are larger.
    area = axes.bbox.width * axes.bbox.height * (72 / axes.figure.dpi) ** 2
    size = np.clip(0.35 * area / len(rows), 2.5, 14.0) * (1 + 0.4 * near / (np.abs(near).max() or 1.0))
    if needs_dark_ground(colors):
        axes.add_artist(Rectangle((0, 0), 1, 1, transform=axes.transAxes, color=DARK, zorder=0))
    axes.scatter(x, y, s=size, c=colors[order], linewidths=0)
    axes.margins(0.03)
    axes.set_aspect("equal", adjustable="datalim")  # a box that shrank would push captions off the page


def make_panel(cloud: PointCloud, caption: str, coloring: Coloring | None = None, *, up: str = "z") -> Panel:
    """Thin a cloud, or sample a mesh, whose samples take the nearest vertex's colour.

    Without a `coloring`, the cloud has its own colours if any, and is otherwise coloured by height.
    """
    if coloring is None and cloud.colors is not None:
        coloring = Coloring(cloud.colors)
    rows = np.flatnonzero(screen_to_draw(cloud).kept)
    points = sample_surface(cloud, MOST_POINTS)
    if points is None:
        if len(rows) > MOST_POINTS:
            rows = np.random.default_rng(0).choice(rows, MOST_POINTS, replace=False)
        points = cloud.points[rows]
    elif coloring is not None:
        rows = rows[cKDTree(cloud.points[rows]).query(points)[1]]
    points = turn_upright(points, up)
    if coloring is None:
        return Panel(points, by_value(points[:, 2]), caption)
    return Panel(points, replace(coloring, colors=coloring.colors[rows]), caption)


def draw_panels(panels: Sequence[Panel], path: Path) -> None:
    """One cloud or a grid, each with its caption and legend. A lone cloud has its scale too."""
    columns = min(len(panels), COLUMNS)
    rows = -(-len(panels) // COLUMNS)
    side = 8.0 if len(panels) == 1 else 3.6
    with picture(path, side * columns, (side + 0.5) * rows) as figure:
        for place, panel in enumerate(panels):
            axes = figure.add_subplot(rows, columns, place + 1)
            scatter_cloud(axes, panel.points, panel.coloring.colors)
            axes.set_title(panel.caption, size=9, **AS_TEXT)
            if panel.coloring.limits is not None and len(panels) == 1:
                scale = ScalarMappable(Normalize(*panel.coloring.limits), SCALE)
                figure.colorbar(scale, ax=axes, location="bottom", shrink=0.5, aspect=40, pad=0.01)
            if panel.coloring.legend:
                _add_legend(axes, panel.coloring.legend, columns=int(side // 1.5))


def _add_legend(axes: Axes, keys: list[tuple[str, np.ndarray]], columns: int) -> None:
    shown = keys[:MOST_KEYS]
    legend = axes.legend(
        [Patch(color=tuple(color)) for _, color in shown],
        ["key"] * len(shown),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=columns,
        title=f"the first {len(shown)} of {len(keys)}" if len(keys) > len(shown) else None,
    )
    name_keys(legend, [name for name, _ in shown], LONGEST_KEY)
