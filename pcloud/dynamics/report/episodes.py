"""A picture of an episode. This file does not import torch."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from pcloud.core.report.figures import picture
from pcloud.io.episodes import STATIC, Episode

# Seen from the front and above: screen x, screen y, and nearness.
VIEW = np.array([[0.966, 0.259, 0], [-0.148, 0.554, 0.819], [0.212, -0.791, 0.574]])
KIND_COLORS = np.array([[0.12, 0.47, 0.71], [0.5, 0.5, 0.5], [0.84, 0.15, 0.16]])
ROWS = 2
COLUMNS = 3
AROUND = 0.25  # of the box around all that can move: how much scenery a picture takes in


def draw_episode(episode: Episode, path: Path) -> None:
    """Six frames from first to last."""
    frames = np.linspace(0, len(episode) - 1, ROWS * COLUMNS).round().astype(int)
    seen = project(episode.positions[frames])
    colors = particle_colors(episode)
    framed = seen[:, near_the_action(episode.positions[frames], episode.kinds)]
    low, high = framed.min((0, 1)), framed.max((0, 1))
    margin = 0.02 * (high - low).max() or 1
    low, high = low - margin, high + margin
    with picture(path, 4.4 * COLUMNS, 3.7 * ROWS) as figure:
        for axes, frame, points in zip(figure.subplots(ROWS, COLUMNS).flat, frames, seen, strict=True):
            scatter_frame(axes, points, colors)
            time = f", {frame * episode.dt:.3g} s" if episode.dt else ""
            axes.set(title=f"frame {frame}{time}", xlim=(low[0], high[0]), ylim=(low[1], high[1]))


def near_the_action(positions: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Which of (T, N, D) particles a picture is fitted to: all but the static ones far from the others."""
    if (kinds == STATIC).all():
        return kinds == STATIC
    paths = positions[:, kinds != STATIC]
    low, high = paths.min((0, 1)), paths.max((0, 1))
    return np.abs(positions[0] - positions[0].clip(low, high)).max(1) <= AROUND * (
        (high - low).max() or np.inf
    )


def particle_colors(episode: Episode) -> np.ndarray:
    """(N, 3) in 0..1: the particles' own colours or else their kind's. Scenery is pale."""
    colors = KIND_COLORS[episode.kinds] if episode.colors is None else episode.colors
    return np.where(episode.kinds[:, None] == STATIC, 0.35 + 0.65 * colors, colors)


def project(positions: np.ndarray) -> np.ndarray:
    """(..., 2 or 3) positions with z up, as (..., 3) screen x, screen y and nearness."""
    return positions @ (VIEW.T if positions.shape[-1] == 3 else np.eye(2, 3))


def scatter_frame(axes: Axes, seen: np.ndarray, colors: np.ndarray) -> None:
    """Draw (N, 3) projected particles, far ones first."""
    order = np.argsort(seen[:, 2])
    size = np.clip(60_000 / len(seen), 1, 20)
    axes.scatter(seen[order, 0], seen[order, 1], s=size, c=colors[order], linewidths=0)
    axes.set_aspect("equal")
    axes.set_axis_off()
