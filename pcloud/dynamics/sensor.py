"""How a model of particles observes a simulated world."""

from collections import deque
from typing import Any

import numpy as np


class Tracker:
    """Keeps the last `history` frames of every particle. The world starts at rest.

    Attributes:
        tracks: whether a row stands for the same particle in every observation.
    """

    tracks = True

    def __init__(self, world: Any, history: int, rng: np.random.Generator) -> None:
        self.world = world
        self.history = history
        self.frames = deque([self.frame()] * history, history)

    def frame(self) -> tuple[np.ndarray, ...]:
        """What it senses now."""
        return (self.world.positions(),)

    def record(self) -> None:
        """Take in the present frame."""
        self.frames.append(self.frame())

    def observation(self) -> Any:
        """The kept frames, as `Planner.observe` takes them."""
        return np.concatenate(self.frames), self.world.kinds, self.world.colors
