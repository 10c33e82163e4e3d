"""A picture of an RGB-D video. This file does not import torch."""

from pathlib import Path

import numpy as np

from pcloud.core.report.figures import picture
from pcloud.io.rgbd import Video

FRAMES, CAMERAS = 6, 4  # the most that are drawn


def draw_video(video: Video, path: Path) -> None:
    """Frames from first to last, with a row of colours and one of depths for each camera."""
    frames = np.unique(np.linspace(0, len(video) - 1, FRAMES).round().astype(int))
    depths = np.ma.masked_equal(video.depths[frames, :CAMERAS], 0)
    near, far = np.percentile(depths.compressed(), (1, 99)) if depths.count() else (0, 1)
    _, cameras, height, width = depths.shape
    with picture(path, 2 * len(frames) + 1.2, 4 * cameras * height / width + 0.4) as figure:
        grid = figure.subplots(
            2 * cameras, len(frames), squeeze=False, subplot_kw={"xticks": [], "yticks": []}
        )
        for column, frame in enumerate(frames):
            grid[0, column].set_title(f"frame {frame}" + (f", {frame * video.dt:.3g} s" if video.dt else ""))
            for camera in range(cameras):
                grid[2 * camera, column].imshow(video.colors[frame, camera])
                shown = grid[2 * camera + 1, column].imshow(depths[column, camera], vmin=near, vmax=far)
        for row, axes in enumerate(grid[:, 0]):
            axes.set_ylabel(f"camera {row // 2}, {('colour', 'depth')[row % 2]}")
        for axes in grid.flat:
            axes.spines[:].set_visible(False)
        figure.colorbar(shown, ax=grid, shrink=0.5, label="depth in metres; white is none")
