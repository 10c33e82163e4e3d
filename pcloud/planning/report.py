"""A GIF of trials side by side: the scene, the goal, and where the planner expects things to end."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull, KDTree

from pcloud.dynamics.report.animation import BAND, INK, SIDE, Camera, caption, save_gif
from pcloud.dynamics.report.episodes import particle_colors
from pcloud.io.episodes import FREE, STATIC, Episode

MARGIN = 0.04  # of the view, around what it is fitted to
LEVEL = 0.003  # static particles this near the goal's height are the table
MOST_FRAMES = 60
SHOWN = 3  # the first trials, however they went


class Attempt(NamedTuple):
    """One trial, in metres."""

    episode: Episode
    goal: np.ndarray  # (M, 3) points on the table
    view: np.ndarray  # (K, 3) places that the picture must hold
    captions: list[str]  # for each frame
    plans: dict[int, np.ndarray]  # by the frame that it was made in: the (n, 3) points at its end


def draw_plans(attempts: list[Attempt], path: Path) -> None:
    """Animate trials in real time; long ones, faster."""
    last = max(len(attempt.episode) for attempt in attempts) - 1
    skip = -(-last // MOST_FRAMES) or 1
    frames = [*range(0, last, skip), last]
    columns = [_panels(attempt, frames) for attempt in attempts]
    height = max(panels[0].height for panels in columns)
    images = []
    for frame, panels in zip(frames, zip(*columns, strict=True), strict=True):
        image = Image.new("RGB", (len(panels) * SIDE, height + 2 * BAND), "white")
        for place, (panel, attempt) in enumerate(zip(panels, attempts, strict=True)):
            image.paste(panel, (place * SIDE, BAND))
            words = attempt.captions[min(frame, len(attempt.captions) - 1)]
            caption(image, f"trial {place + 1}: {words}", (place + 0.5) * SIDE)
        caption(image, "white: the goal; outline: the plan's end", image.width / 2, last=True)
        images.append(image)
    save_gif(images, min(200, round(1000 * skip * (attempts[0].episode.dt or 0.1))), path)


def _panels(attempt: Attempt, frames: list[int]) -> list[Image.Image]:
    episode = attempt.episode
    first = episode.positions[0]
    low, high = attempt.view.min(0), attempt.view.max(0)
    half = (high - low)[:2].max() / 2 + MARGIN
    corners = half * np.array(list(product((-1, 1), (-1, 1), (0, 0.4)))) + [*(low + high)[:2] / 2, low[2]]
    camera = Camera(corners[None], "z")
    free = first[episode.kinds == FREE]
    camera.radius = float(np.clip(0.8 * camera.zoom * np.median(KDTree(free).query(free, [4])[0]), 2, 6))
    colors = np.round(255 * particle_colors(episode)).astype(np.uint8)
    # The table's particles lie too far apart at this zoom, so it is a plain sheet.
    table = (episode.kinds == STATIC) & (first[:, 2] < attempt.goal[:, 2].min() + LEVEL)
    ground = Image.new("RGB", (SIDE, camera.height), "white")
    if table.sum() > 2:
        ImageDraw.Draw(ground).polygon(_outline(camera.pixels(first[table])), tuple(colors[table][0]))
    for column, row, _ in camera.pixels(attempt.goal):
        ImageDraw.Draw(ground).ellipse((column - 3, row - 3, column + 3, row + 3), "white")
    panels = []
    for frame in frames:
        now = episode.positions[min(frame, len(episode) - 1), ~table]
        panel = camera.paint(ground, camera.pixels(now), colors[~table])
        pen = ImageDraw.Draw(panel)
        made = [start for start in attempt.plans if start <= frame]
        if made and frame < len(episode) - 1 and len(planned := attempt.plans[max(made)]) > 2:
            pen.polygon(_outline(camera.pixels(planned)), outline=INK)
        pen.rectangle((0, 0, SIDE - 1, camera.height - 1), outline="white", width=3)
        panels.append(panel)
    return panels


def _outline(pixels: np.ndarray) -> list[float]:
    """The convex hull. Joggling lets it take points that lie in a line."""
    return pixels[ConvexHull(pixels[:, :2], qhull_options="QJ").vertices, :2].ravel().tolist()
