"""A GIF of pushing trials side by side: the scene, the goal, and where the planner expects the object."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from pcloud.dynamics.report.animation import BAND, INK, SIDE, Camera, caption, save_gif
from pcloud.dynamics.report.episodes import particle_colors
from pcloud.io.episodes import STATIC, Episode
from pcloud.planning.environments import TOLERANCE, PushingTrial
from pcloud.planning.trials import Outcome

AROUND = 0.15  # the view is fitted to this much of the table on each side of the push, and as much above
RADIUS = 2.3  # of a particle, in pixels
MOST_FRAMES = 36
SHOWN = 3  # the first trials, however they went
SHOWN_PARTICLES = 32768


class Attempt(NamedTuple):
    """One trial, in metres."""

    episode: Episode
    start: np.ndarray  # (2,) of the object
    goal: np.ndarray  # (2,)
    distances: list[float]  # between the two, in each frame
    plans: dict[int, np.ndarray]  # by the frame that it was made in: the object's (n, 3) points at its end


def animate_trials(outcomes: list[Outcome], seed: int, path: Path) -> None:
    """Take the same actions again with more particles, which changes only how the scene is sampled."""

    attempts = []
    for number, outcome in enumerate(outcomes[:SHOWN]):
        trial = PushingTrial(seed, number, SHOWN_PARTICLES)
        world = trial.world
        start = trial.centre()
        frames = np.stack([world.positions(), *map(trial.step, outcome.actions)])
        episode = Episode(frames, world.kinds, world.colors, dt=world.dt)
        attempts.append(Attempt(episode, start, trial.goal, outcome.distances, outcome.plans))
    draw_plans(attempts, TOLERANCE, path)


def draw_plans(attempts: list[Attempt], tolerance: float, path: Path) -> None:
    """Animate trials in real time, each with a ring of radius `tolerance` around its goal."""
    last = max(len(attempt.episode) for attempt in attempts) - 1
    skip = -(-last // MOST_FRAMES) or 1
    frames = [*range(0, last, skip), last]
    columns = [_panels(attempt, frames, tolerance) for attempt in attempts]
    images = []
    for frame, panels in zip(frames, zip(*columns, strict=True), strict=True):
        image = Image.new("RGB", (len(panels) * SIDE, panels[0].height + 2 * BAND), "white")
        for place, (panel, attempt) in enumerate(zip(panels, attempts, strict=True)):
            image.paste(panel, (place * SIDE, BAND))
            distance = attempt.distances[min(frame, len(attempt.distances) - 1)]
            caption(image, f"trial {place + 1}: {100 * distance:.1f} cm from the goal", (place + 0.5) * SIDE)
        caption(image, "white ring: the goal; outline: the plan's end", image.width / 2, last=True)
        images.append(image)
    save_gif(images, round(1000 * skip * (attempts[0].episode.dt or 0.1)), path)


def _panels(attempt: Attempt, frames: list[int], tolerance: float) -> list[Image.Image]:
    episode = attempt.episode
    middle = [*(attempt.start + attempt.goal) / 2, 0]
    corners = AROUND * np.array(list(product((-1, 1), (-1, 1), (0, 0.6))))
    camera = Camera((middle + corners)[None], "z")
    camera.radius = RADIUS
    colors = np.round(255 * particle_colors(episode)).astype(np.uint8)
    # The table's particles lie too far apart at this zoom, so it is a plain sheet.
    table = (episode.kinds == STATIC) & (episode.positions[0, :, 2] < 1e-4)
    ground = Image.new("RGB", (SIDE, camera.height), "white")
    ImageDraw.Draw(ground).polygon(
        _outline(camera.pixels(episode.positions[0, table])), tuple(colors[table][0])
    )
    angles = np.linspace(0, 2 * np.pi, 40)
    ring = tolerance * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) + [*attempt.goal, 0]
    panels = []
    for frame in frames:
        now = episode.positions[min(frame, len(episode) - 1), ~table]
        panel = camera.paint(ground, camera.pixels(now), colors[~table])
        pen = ImageDraw.Draw(panel)
        pen.polygon(_outline(camera.pixels(ring)), outline="white", width=3)
        made = [start for start in attempt.plans if start <= frame]
        if made and frame < len(episode) - 1 and len(planned := attempt.plans[max(made)]) > 2:
            pen.polygon(_outline(camera.pixels(planned)), outline=INK)
        pen.rectangle((0, 0, SIDE - 1, camera.height - 1), outline="white", width=3)
        panels.append(panel)
    return panels


def _outline(pixels: np.ndarray) -> list[float]:
    """The convex hull. Joggling lets it take points that lie in a line."""
    return pixels[ConvexHull(pixels[:, :2], qhull_options="QJ").vertices, :2].ravel().tolist()
