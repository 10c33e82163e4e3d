"""Episodes of gym-pusht, unchanged, under `PushTPolicy`."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcloud.dynamics.report.animation import BAND, caption, save_gif
from pcloud.errors import InputError
from pcloud.io.episodes import FREE
from pcloud.planning.contacts import Pusher
from pcloud.planning.pusht import CONTACTS, GOAL, SPEED, PushTPolicy
from pcloud.planning.tasks.scripts import toward_pose
from pcloud.planning.tasks.trial import Outcome

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # which would spoil JSON
try:
    import gym_pusht  # noqa: F401
    import gymnasium
except ImportError as error:
    raise InputError(
        f"Push-T needs gym-pusht ({error}); run pip install '.[pusht]' in pcloud's folder"
    ) from error

TOUCHING = 16.5  # the pusher's radius, and a little for the gaps between the T's particles
TITLES = {"overlap": "best overlap: {:.3f}"}
SEEDS = 1_000_000  # of the environment, for each --seed
PANEL = 256
SKIP = 2


class _Script(PushTPolicy):
    def plan(self, points: np.ndarray) -> np.ndarray:
        free = self.KINDS == FREE
        pusher = Pusher(CONTACTS, SPEED, points, self.KINDS, free)
        target = self.particles([0, 0, *GOAL])[free]
        return toward_pose(pusher, points[free], target, CONTACTS.speeds[1] / 2, CONTACTS.gap - 15)


def run_episode(seed: int, frames: int, model: Any, number: int, filmed: bool) -> Outcome:
    """Until the environment ends it, or for that many frames. With no model, by script."""
    env = gymnasium.make(
        "gym_pusht/PushT-v0", obs_type="state", visualization_width=PANEL, visualization_height=PANEL
    )
    policy = _Script() if model is None else PushTPolicy(model, seed=number)
    observation, _ = env.reset(seed=SEEDS * seed + number)
    film = []
    rewards: list[float] = []
    seconds, ended = 0.0, False
    while not ended and len(rewards) < frames:
        started = time.perf_counter()
        action = policy(observation)
        seconds += time.perf_counter() - started
        observation, reward, terminated, truncated, info = env.step(action)
        ended = terminated or truncated
        rewards.append(float(reward))
        film += [(env.render(), info["coverage"])] if filmed else []
    env.close()
    return Outcome(
        {"overlap": max(rewards), "success": bool(info["is_success"])}, len(rewards), seconds, film
    )


def animate(films: list[list[tuple[np.ndarray, float]]], path: Path) -> None:
    """The environment's own pictures, side by side, at twice the real speed."""
    last = max(map(len, films)) - 1
    images = []
    for frame in [*range(0, last, SKIP), last]:
        image = Image.new("RGB", (PANEL * len(films), PANEL + BAND), "white")
        for place, film in enumerate(films):
            step = min(frame, len(film) - 1)
            image.paste(Image.fromarray(film[step][0]), (place * PANEL, BAND))
            caption(image, f"step {step + 1}: {film[step][1]:.0%} covered", (place + 0.5) * PANEL)
        images.append(image)
    save_gif(images, 100, path)
