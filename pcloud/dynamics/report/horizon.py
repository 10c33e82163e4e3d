"""A rollout's figures against the horizon."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pcloud.core.report.figures import picture
from pcloud.dynamics.report.sections import TITLES
from pcloud.dynamics.scoring import MEASURES, METHODS, RolloutScore

LINES: dict[str, dict[str, Any]] = {
    "model": {"color": "tab:blue"},
    "nothing_moves": {"color": "grey", "linestyle": "--"},
    "constant_velocity": {"color": "tab:orange", "linestyle": ":"},
    "touch_rule": {"color": "tab:green", "linestyle": "-."},
    "interpolation": {"color": "tab:purple", "linestyle": (0, (5, 1))},
}


def draw_horizon(score: RolloutScore, path: Path) -> None:
    """A panel for each measure, with the model and the baselines."""
    total = score.total
    steps = np.arange(score.steps + 1)
    with picture(path, 11, 3.3) as figure:
        panels = figure.subplots(1, len(MEASURES), sharex=True)
        for axes, (measure, group) in zip(panels, MEASURES.items(), strict=True):
            for method, style in LINES.items():
                if (curve := total.curve(measure, method)) is not None:
                    axes.plot(steps, np.r_[0, curve], clip_on=False, zorder=3, **style)
            if not total.particles[group]:
                axes.text(0.5, 0.5, f"no {group} particles", ha="center", transform=axes.transAxes)
                axes.set_yticks([])
            axes.set(title=TITLES[measure], ylim=(0, None))
            mark_steps(axes, score)
        panels[0].set_ylabel("mean distance, in the data's units")
        names = [method.replace("_", " ") for method in METHODS]
        names[0] += " (diverged)" if score.diverged else ""
        add_legend(figure, {name: LINES[method] for name, method in zip(names, METHODS, strict=True)})


def mark_steps(axes: Axes, score: Any) -> None:
    """Label the axis of the horizon, for a score of episodes or of videos."""
    axes.set(xlim=(0, score.steps), xlabel=f"steps of {score.dt:g} s" if score.dt else "steps")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(alpha=0.3)


def add_legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    """Below all the panels, from each line's name and style."""
    keys = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(keys, list(styles), loc="outside lower center", ncols=len(keys))
