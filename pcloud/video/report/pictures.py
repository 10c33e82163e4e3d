"""A visual model's figures against the horizon, and small GIFs of its images."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcloud.core.report.figures import picture
from pcloud.dynamics.report.animation import BAND, SECONDS, caption, save_gif
from pcloud.dynamics.report.horizon import LINES, add_legend, mark_steps
from pcloud.video import VideoRollout, VideoScore
from pcloud.video.report.sections import NAMES, TITLES
from pcloud.video.scoring.viewpoints import ANGLE

VIDEO_LINES: dict[str, dict[str, Any]] = {
    "model": {**LINES["model"], "marker": "."},
    "frozen": {**LINES["nothing_moves"], "marker": "."},
    "robot_only": {"color": "tab:green", "linestyle": "-.", "marker": "."},
    "other_actions": {"color": "tab:orange", "linestyle": ":", "marker": "."},
    "flat": {**LINES["interpolation"], "marker": "."},
}
SIDE = 256  # the least width of a panel, in pixels. It is less than twice that.
GAP = 4
CAMERAS = 2
MOST_FRAMES = 21
MOST_BYTES = 400_000


def draw_video_horizon(score: VideoScore, path: Path) -> None:
    """SSIM and PSNR over the whole image and the changed pixels, for a visual model and the baselines."""
    total = score.total
    steps = np.arange(1, score.steps + 1)
    lines = {method: style for method, style in VIDEO_LINES.items() if method not in score.skipped}
    with picture(path, 11, 3.3) as figure:
        panels = figure.subplots(1, len(TITLES), sharex=True)
        for axes, (measure, title) in zip(panels, TITLES.items(), strict=True):
            for method, style in lines.items():
                axes.plot(steps, total.curve(measure, method), clip_on=False, zorder=3, **style)
            if total.mean(measure, "frozen") is None:
                axes.text(0.5, 0.5, "no pixel changes", ha="center", transform=axes.transAxes)
                axes.set_yticks([])
            axes.set_title(f"{title} (dB)" if measure.endswith("psnr") else title)
            mark_steps(axes, score)
        names = [f"{NAMES[way]} (diverged)" if way in score.diverged else NAMES[way] for way in lines]
        add_legend(figure, dict(zip(names, lines.values(), strict=True)))


def draw_comparison(rollout: VideoRollout, prediction: np.ndarray, path: Path) -> None:
    """The first two cameras' truth beside their (T, C, H, W, 3) prediction, from the last given frame on."""
    truth = rollout.truth.colors
    panels = {}
    for camera in range(min(truth.shape[1], CAMERAS)):
        panels[f"truth, camera {camera}"] = truth[:, camera]
        panels[f"prediction, camera {camera}"] = np.concatenate([truth[:1, camera], prediction[:, camera]])
    _animate(panels, 0, rollout.truth.dt, path)


def draw_new_view(colors: np.ndarray, dt: float | None, path: Path) -> None:
    """(T, 2, H, W, 3) predicted images: along an orbit, and from its end."""
    _animate({"prediction, camera circling": colors[:, 0], f"from {ANGLE}° aside": colors[:, 1]}, 1, dt, path)


def _animate(panels: dict[str, np.ndarray], first: int, dt: float | None, path: Path) -> None:
    """Panels of (T, H, W, 3) in a row, from step `first` on. Pixels get coarser until the file is small."""
    count, height, width, _ = next(iter(panels.values())).shape
    rows = np.linspace(0, count - 1, min(count, MOST_FRAMES)).round().astype(int)
    last = first + count - 1
    milliseconds = round(1000 * np.clip(last * (dt or 0.1), *SECONDS) / len(rows))
    shrink = max(width // SIDE, 1)
    zoom = -(-SIDE // width)
    while True:
        images = []
        for row in rows:
            views = {title: Image.fromarray(frames[row]).reduce(shrink) for title, frames in panels.items()}
            image = _side_by_side(views, zoom)
            step = first + row
            time = f", {step * dt:.3g} s" if dt else ""
            caption(image, f"step {step} of {last}{time}", 12, last=True, anchor="lm")
            images.append(image)
        save_gif(images, milliseconds, path)
        if path.stat().st_size < MOST_BYTES or shrink >= max(height, width):
            return
        shrink = 2 * shrink
        zoom = 2 * zoom


def _side_by_side(views: dict[str, Image.Image], zoom: int) -> Image.Image:
    width, height = (zoom * side for side in next(iter(views.values())).size)
    image = Image.new("RGB", (len(views) * (width + GAP) - GAP, height + 2 * BAND), "white")
    for place, (title, view) in enumerate(views.items()):
        left = place * (width + GAP)
        image.paste(view.resize((width, height), Image.Resampling.NEAREST), (left, BAND))
        caption(image, title, left + width / 2)
    return image
