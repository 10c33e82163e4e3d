"""Pictures of what attention does with a graph."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter
from torch import Tensor
from torch.nn.functional import max_pool2d

from pcloud.core.attention.sinks import RATIO
from pcloud.core.attention.survey import Layers, Survey
from pcloud.core.attention.tables import GRADE_NAMES, figure, hop_names, metric_name
from pcloud.core.report.figures import picture

UNIFORM: dict[str, Any] = {"color": "grey", "linestyle": "--", "label": "uniform"}
MAPS_ACROSS = 4
CELLS = 160  # along a map; with more, single weights would vanish between the pixels
DEPTH = 1e-3  # of the maps' colour scale


def draw_hops(summary: dict[str, Any], path: Path) -> None:
    """Each layer's mass by hop distance, its ratio to that of uniform attention, and the entropy."""
    names = hop_names(summary)
    layers = summary["layers"]
    colors = _colors(len(layers))
    with picture(path, 9, 2.9) as page:
        masses, ratios, entropies = page.subplots(1, 3, width_ratios=[3, 3, 2])
        for layer, color in zip(layers, colors, strict=True):
            mass, uniform = np.array(layer["mass_by_hop"]), np.array(layer["uniform_by_hop"])
            masses.plot(mass, marker=".", color=color, label=f"layer {layer['layer']}", clip_on=False)
            ratios.plot(mass / np.where(mass > 0, uniform, np.nan), marker=".", color=color)
        evens = [masses.plot(layer["uniform_by_hop"], **UNIFORM)[0] for layer in layers]
        masses.set(title="share of attention", ylim=(0, None))
        masses.yaxis.set_major_formatter(PercentFormatter(1, 0))
        ratios.axhline(1, **UNIFORM)
        ratios.set(title="over that of uniform attention", yscale="log")
        low, high = ratios.get_ylim()
        ratios.set_ylim(min(low, 0.1), max(high, 10))
        ratios.yaxis.set_major_formatter("{x:g}")
        ticks = range(len(names) - 1, -1, -(1 + len(names) // 13))
        for axes in (masses, ratios):
            axes.set_xticks(ticks, [names[tick] for tick in ticks])
            axes.set_xlabel("hops from the query")
        numbers = [layer["layer"] for layer in layers]
        entropies.bar(numbers, [layer["entropy"] for layer in layers], color=colors)
        for number, layer in zip(numbers, layers, strict=True):
            entropies.plot([number - 0.45, number + 0.45], [layer["uniform_entropy"]] * 2, **UNIFORM)
        entropies.set(title="entropy, bits", xlabel="layer")
        entropies.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        page.legend(handles=[*masses.lines[: len(layers)], evens[0]], loc="outside right center")


def draw_sinks(survey: Survey, path: Path) -> None:
    """What each column and each diagonal draws, in the mean over the heads and the inputs."""
    labels = {"column_sinks": "column: the key's position", "off_diagonal_sinks": "diagonal: key minus query"}
    with picture(path, 9, 2.9) as page:
        for axes, (kind, label) in zip(page.subplots(1, 2), labels.items(), strict=True):
            layers = survey.lines(kind)
            for (number, lines), color in zip(layers.items(), _colors(len(layers)), strict=True):
                ratios = np.where(lines.judged, lines.ratios, np.nan)
                style = ".-" if len(ratios) <= 2 * CELLS else "."
                axes.plot(lines.places, ratios, style, ms=3, lw=0.8, color=color, label=f"layer {number}")
            axes.axhline(1, **UNIFORM)
            axes.axhline(RATIO, color="tab:red", linestyle=":", label="enough for a sink")
            axes.set(xlabel=label, ylabel="attention over uniform", ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        page.legend(*axes.get_legend_handles_labels(), loc="outside right center")


def draw_maps(layers: Layers, path: Path) -> None:
    """One input's attention in each layer, as the mean over the heads. A cell shows its largest weight."""
    maps = [_shrunk(layer.detach().float().mean(0).cpu()) for layer in layers]
    top = max(float(weights.max()) for weights in maps) or 1.0
    across = min(len(maps), MAPS_ACROSS)
    down = -(-len(maps) // MAPS_ACROSS)
    with picture(path, 2.4 * across + 1, 2.5 * down) as page:
        for number, weights in enumerate(maps):
            axes = page.add_subplot(down, across, number + 1)
            rows, tokens = layers[number].shape[1:]
            extent = (-0.5, tokens - 0.5, rows - 0.5, -0.5)
            norm = LogNorm(top * DEPTH, top)
            image = axes.imshow(weights.clip(top * DEPTH), norm=norm, aspect="auto", extent=extent)
            axes.set(title=f"layer {number}", xlabel="key", ylabel="" if number % across else "query")
            axes.locator_params(integer=True, nbins=5)
        page.colorbar(image, ax=page.axes, label="weight", extend="min")


def draw_disruption(disruption: dict[str, Any], path: Path) -> None:
    """The score under each grade, beside the undisrupted one."""
    scores = disruption["scores"]
    with picture(path, 6.5, 2.2) as page:
        axes = page.subplots()
        bars = axes.barh(
            [GRADE_NAMES[grade] for grade in scores],
            [score or 0 for score in scores.values()],
            color=["grey" if grade == "none" else "tab:blue" for grade in scores],
        )
        axes.bar_label(bars, list(map(figure, scores.values())), padding=3)
        axes.set(xlabel=metric_name(disruption), ylabel="disruption")
        axes.margins(x=0.15)
        axes.invert_yaxis()


def _shrunk(weights: Tensor) -> np.ndarray:
    strides = [-(-size // CELLS) for size in weights.shape]
    return max_pool2d(weights[None], strides, ceil_mode=True)[0].numpy()


def _colors(count: int) -> np.ndarray:
    return colormaps["viridis"](np.linspace(0.1, 0.85, count))
