"""Small GIFs of predicted images."""

from pathlib import Path

import numpy as np
from PIL import Image

from pcloud.dynamics.report.animation import BAND, SECONDS, caption, save_gif
from pcloud.video.scoring.rollout import VideoRollout
from pcloud.video.scoring.viewpoints import ANGLE

SIDE = 256  # the least width of a panel, in pixels. It is less than twice that.
GAP = 4
CAMERAS = 2
MOST_FRAMES = 21
MOST_BYTES = 400_000


def draw_comparison(rollout: VideoRollout, prediction: np.ndarray, path: Path) -> None:
    """The first two cameras' truth beside their (T, C, H, W, 3) prediction, from the last given frame on."""
    truth, panels = rollout.truth.colors, {}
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
    shrink, zoom = max(width // SIDE, 1), -(-SIDE // width)
    while True:
        images = []
        for row in rows:
            views = {title: Image.fromarray(frames[row]).reduce(shrink) for title, frames in panels.items()}
            image, step = _side_by_side(views, zoom), first + row
            time = f", {step * dt:.3g} s" if dt else ""
            caption(image, f"step {step} of {last}{time}", 12, last=True, anchor="lm")
            images.append(image)
        save_gif(images, milliseconds, path)
        if path.stat().st_size < MOST_BYTES or shrink >= max(height, width):
            return
        shrink, zoom = 2 * shrink, 2 * zoom


def _side_by_side(views: dict[str, Image.Image], zoom: int) -> Image.Image:
    width, height = (zoom * side for side in next(iter(views.values())).size)
    image = Image.new("RGB", (len(views) * (width + GAP) - GAP, height + 2 * BAND), "white")
    for place, (title, view) in enumerate(views.items()):
        left = place * (width + GAP)
        image.paste(view.resize((width, height), Image.Resampling.NEAREST), (left, BAND))
        caption(image, title, left + width / 2)
    return image
