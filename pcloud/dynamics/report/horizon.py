"""A rollout's figures against the horizon."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pcloud.core.report.figures import picture
from pcloud.dynamics.report.tables import TITLES
from pcloud.dynamics.scoring.distances import MEASURES, METHODS, RolloutScore
from pcloud.video.report import tables as video_tables
from pcloud.video.scoring.images import VideoScore

LINES: dict[str, dict[str, Any]] = {
    "model": {"color": "tab:blue"},
    "nothing_moves": {"color": "grey", "linestyle": "--"},
    "constant_velocity": {"color": "tab:orange", "linestyle": ":"},
}
VIDEO_LINES: dict[str, dict[str, Any]] = {
    "model": {**LINES["model"], "marker": "."},
    "frozen": {**LINES["nothing_moves"], "marker": "."},
    "robot_only": {"color": "tab:green", "linestyle": "-.", "marker": "."},
    "other_actions": {"color": "tab:orange", "linestyle": ":", "marker": "."},
}


def draw_horizon(score: RolloutScore, path: Path) -> None:
    """A panel for each measure, with the model and the baselines."""
    total, steps = score.total, np.arange(score.steps + 1)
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
            _mark_steps(axes, score)
        panels[0].set_ylabel("mean distance, in the data's units")
        names = [method.replace("_", " ") for method in METHODS]
        names[0] += " (diverged)" * bool(score.diverged)
        _legend(figure, {name: LINES[method] for name, method in zip(names, METHODS, strict=True)})


def draw_video_horizon(score: VideoScore, path: Path) -> None:
    """SSIM and PSNR over the whole image and the changed pixels, for a visual model and the baselines."""
    total, steps = score.total, np.arange(1, score.steps + 1)
    lines = {method: style for method, style in VIDEO_LINES.items() if method not in score.skipped}
    with picture(path, 11, 3.3) as figure:
        panels = figure.subplots(1, len(video_tables.TITLES), sharex=True)
        for axes, (measure, title) in zip(panels, video_tables.TITLES.items(), strict=True):
            for method, style in lines.items():
                axes.plot(steps, total.curve(measure, method), clip_on=False, zorder=3, **style)
            if total.mean(measure, "frozen") is None:
                axes.text(0.5, 0.5, "no pixel changes", ha="center", transform=axes.transAxes)
                axes.set_yticks([])
            axes.set_title(title + " (dB)" * measure.endswith("psnr"))
            _mark_steps(axes, score)
        names = [video_tables.NAMES[way] + " (diverged)" * (way in score.diverged) for way in lines]
        _legend(figure, dict(zip(names, lines.values(), strict=True)))


def _mark_steps(axes: Axes, score: RolloutScore | VideoScore) -> None:
    axes.set(xlim=(0, score.steps), xlabel=f"steps of {score.dt:g} s" if score.dt else "steps")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(alpha=0.3)


def _legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    keys = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(keys, list(styles), loc="outside lower center", ncols=len(keys))
