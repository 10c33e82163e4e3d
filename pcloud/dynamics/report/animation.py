"""A GIF of a rollout: the truth, the prediction, and the prediction coloured by its error.

Pixels are filled with NumPy, because matplotlib takes too long over a large scene's frames.
"""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import maximum_filter
from scipy.spatial import cKDTree

from pcloud.dynamics.poses import rigid_bodies
from pcloud.dynamics.report.episodes import near_the_action, particle_colors, project
from pcloud.geometry.axes import turn_upright
from pcloud.io.atomic import replacing
from pcloud.io.episodes import FREE, Episode

SIDE = 400  # of a panel at most, in pixels
BAND = 28  # the height of a line of text
MOST_FRAMES = 51
FEW = 100  # so many particles are drawn as markers, and the true ones show behind the predicted
SECONDS = (2.0, 6.0)  # it plays in real time, if that lies between these
PAUSE = 800  # on the last frame, in milliseconds
SHADOW = 0.25
INK = (28, 33, 40)
PALE = (205, 205, 205)
ERROR_COLORS = colormaps["plasma"](np.linspace(0, 0.9, 32), bytes=True)[:, :3]


class Camera:
    """One fixed view of (T, N, D) true positions, so that a prediction that flies off leaves the picture."""

    def __init__(self, truth: np.ndarray, up: str, kinds: np.ndarray | None = None) -> None:
        """With `kinds`, scenery that lies far from all that can move is left out of the view."""
        self.up = up
        truth = truth if kinds is None else truth[:, near_the_action(truth, kinds)]
        self.origin = truth[0, 0].astype(np.float64)
        seen = self._seen(truth.reshape(-1, truth.shape[2]))
        low, high = seen.min(axis=0), seen.max(axis=0)
        self.centre = (low + high) / 2
        self.zoom = (0.84 if truth.shape[1] <= FEW else 0.94) * SIDE / ((high - low)[:2].max() or 1)
        self.height = int(np.clip((high - low)[1] * self.zoom + 0.12 * SIDE, SIDE / 2, SIDE))
        self.radius = float(np.clip(0.7 * SIDE / np.sqrt(truth.shape[1]), 1, 5.5))

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(N, 3): column, row and nearness."""
        placed = (self._seen(points) - self.centre) * self.zoom * (1, -1, 1)
        return np.clip(placed + np.array([SIDE / 2, self.height / 2, 0]), -4 * SIDE, 4 * SIDE)

    def paint(self, panel: Image.Image, pixels: np.ndarray, colors: np.ndarray) -> Image.Image:
        """The panel with a disc for each particle, near ones over far ones. Colours are (N, 3) bytes."""
        order = np.argsort(pixels[:, 2], kind="stable")
        reach = int(self.radius)
        column, row = pixels[order, :2].round().astype(np.intp).T
        inside = (column >= reach) & (column < SIDE - reach) & (row >= reach) & (row < self.height - reach)
        ranks = np.flatnonzero(inside)
        places = (row * SIDE + column)[inside]
        nearest = np.full(self.height * SIDE, -1)
        for down, right in np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T:
            if np.hypot(down, right) <= self.radius:
                np.maximum.at(nearest, places + down * SIDE + right, ranks)
        canvas = np.array(panel).reshape(-1, 3)
        covered = np.flatnonzero(nearest >= 0)
        rows = order[nearest[covered]]
        nearness = np.full(len(nearest), -np.inf, np.float32)
        nearness[covered] = pixels[rows, 2]
        # A pixel beside a nearer one is shaded, which gives objects of one colour their edges.
        around = maximum_filter(nearness.reshape(self.height, SIDE), 3).ravel()
        shadow = np.minimum((around[covered] - nearness[covered]) / (8 * self.radius), 1)
        canvas[covered] = colors[rows] * (1 - SHADOW * shadow[:, None])
        return Image.fromarray(canvas.reshape(self.height, SIDE, 3))

    def _seen(self, points: np.ndarray) -> np.ndarray:
        points = points - self.origin
        return project(turn_upright(points, self.up) if points.shape[1] == 3 else points)


def draw_animation(truth: Episode, prediction: np.ndarray, start: int, path: Path, *, up: str = "z") -> None:
    """Animate T true frames beside (T, N, D) predicted ones. A long rollout skips frames evenly.

    Args:
        start: the number of the first frame.
        up: the axis that points up in 3-D data.
    """
    steps = np.linspace(0, len(truth) - 1, min(len(truth), MOST_FRAMES)).round().astype(int)
    true = truth.positions[steps]
    predicted = prediction[steps].astype(np.float64)
    camera = Camera(true, up, truth.kinds)
    free = truth.kinds == FREE
    colors = np.round(255 * particle_colors(truth)).astype(np.uint8)
    errors = np.linalg.norm(predicted - true, axis=2)
    limit = float(np.percentile(errors[:, free], 99.5)) if free.any() else 0.0
    shades = (np.minimum(errors / (limit or 1), 1) * (len(ERROR_COLORS) - 1)).round().astype(int)
    few = len(free) <= FEW
    links = _links(truth) if few else []
    blank = Image.new("RGB", (SIDE, camera.height), "white")

    def draw(
        panel: Image.Image, pixels: np.ndarray, colors: np.ndarray, line: tuple[int, ...]
    ) -> Image.Image:
        panel = panel.copy()
        for rows in links:
            ImageDraw.Draw(panel).line(pixels[rows, :2].ravel().tolist(), line, width=2)
        return camera.paint(panel, pixels, colors)

    images = []
    backdrop = _backdrop(camera.height, limit, "prediction (truth in grey)" if few else "prediction")
    for row, step in enumerate(steps):
        real, guessed = camera.pixels(true[row]), camera.pixels(predicted[row])
        behind = draw(blank, real, np.full_like(colors, PALE), PALE) if few else blank
        by_error = np.where(free[:, None], ERROR_COLORS[shades[row]], PALE)
        views = ((blank, real, colors), (behind, guessed, colors), (blank, guessed, by_error))
        image = backdrop.copy()
        for place, view in enumerate(views):
            image.paste(draw(*view, INK), (place * SIDE, BAND))
        time = f", {step * truth.dt:.3g} s" if truth.dt else ""
        caption(image, f"step {step} of {steps[-1]} from frame {start}{time}", 12, last=True, anchor="lm")
        images.append(image)
    seconds = float(np.clip(steps[-1] * (truth.dt or 0.1), *SECONDS))
    save_gif(images, round(1000 * seconds / len(images)), path)


def _links(truth: Episode) -> list[np.ndarray]:
    """The rows that lines join: a rope's, or each corner of a rigid body and its three nearest."""
    first = truth.positions[0]
    if _is_chain(first):
        return [np.arange(len(first))]
    nearest = (
        rows[cKDTree(first[rows]).query(first[rows], min(4, len(rows)))[1]] for rows in rigid_bodies(truth)
    )
    return [own[[0, other]] for body in nearest for own in body for other in range(1, len(own))]


def _is_chain(points: np.ndarray) -> bool:
    """Whether the rows run along a line, as a rope's markers do: each lies nearest to the next or last."""
    if len(points) < 3:
        return False
    nearest = cKDTree(points).query(points, 2)[1][:, 1]
    gaps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return bool((np.abs(nearest - np.arange(len(points))) <= 1).all() and gaps.max() <= 2 * np.median(gaps))


def _backdrop(height: int, limit: float, prediction: str) -> Image.Image:
    """The titles, and the scale of errors."""
    image = Image.new("RGB", (3 * SIDE, height + 2 * BAND), "white")
    for place, title in enumerate(("truth", prediction, "error of the free particles")):
        caption(image, title, (place + 0.5) * SIDE)
    left, width = round(2.3 * SIDE), round(0.4 * SIDE)
    scale = Image.fromarray(ERROR_COLORS[None]).resize((width, BAND // 2), Image.Resampling.NEAREST)
    image.paste(scale, (left, image.height - 3 * BAND // 4))
    caption(image, "0", left - 6, last=True, anchor="rm")
    caption(image, f"{limit:.2g}", left + width + 6, last=True, anchor="lm")
    return image


def caption(image: Image.Image, text: str, x: float, *, last: bool = False, anchor: str = "mm") -> None:
    """Write in the band at the top of the image, or in the `last` one at its foot."""
    y = image.height - BAND / 2 if last else BAND / 2
    ImageDraw.Draw(image).text((x, y), text, INK, ImageFont.load_default(17), anchor)


def save_gif(images: list[Image.Image], milliseconds: int, path: Path) -> None:
    """With one palette and no dithering, what stays still does not flicker, and is stored once."""
    sample = Image.fromarray(np.concatenate([images[0], images[len(images) // 2], images[-1]]))
    palette = sample.quantize(255, Image.Quantize.FASTOCTREE)  # one entry is left to mean "unchanged"
    entries = np.array(palette.getpalette(), np.uint8).reshape(-1, 3)
    entries[np.asarray(palette)[0, 0]] = 255  # the background was averaged with the palest particles
    palette.putpalette(entries.tobytes())
    first, *others = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [milliseconds] * len(others) + [milliseconds + PAUSE]
    with replacing(path) as temporary:
        first.save(temporary, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
