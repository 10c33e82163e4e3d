"""Roll a model out over a recorded episode, without showing it the answer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, Episode
from pcloud.progress import Track, silent

LARGEST = float(np.finfo(np.float32).max)  # past it a position is as good as infinite


class Dynamics(Protocol):
    """What scoring needs of a model. `pcloud.load` gives one for a dynamics model."""

    @property
    def history(self) -> int:
        """How many frames it needs."""

    @property
    def dimensions(self) -> int:
        """2 or 3."""

    def rollout(
        self,
        history: np.ndarray,
        kinds: np.ndarray,
        script: np.ndarray,
        *,
        features: np.ndarray | None = None,
        dt: float | None = None,
        track: Track = silent,
    ) -> np.ndarray:
        """(T, N, D) positions, from (H, N, D) past ones and the (T, driven, D) that are to come."""


@dataclass(frozen=True)
class Rollout:
    """A prediction of T steps beside its truth. Row 0 of both is frame `start`, the last that was given."""

    name: str
    start: int
    truth: Episode  # T + 1 frames
    prediction: np.ndarray | None  # (T + 1, N, D), or None if it diverged
    velocity: np.ndarray  # (N, D): the displacement in the step that led to frame `start`
    divergence: str | None = None  # where it stopped being finite


def roll_out(
    model: Dynamics, episode: Episode, start: int, steps: int, name: str = "", track: Track = silent
) -> Rollout:
    """Predict the `steps` frames after frame `start`, which is at least 1. The episode must hold them.

    Raises:
        InputError: the model refuses the episode, or answers in another shape.
    """
    frames = episode.positions[start : start + steps + 1]
    if frames.shape[2] != model.dimensions:
        raise InputError(
            f"it is in {frames.shape[2]}-D and the model in {model.dimensions}-D; train one on this data"
        )
    truth = Episode(frames, episode.kinds, episode.colors, dt=episode.dt)
    velocity = frames[0].astype(np.float64) - episode.positions[start - 1]
    try:
        # Copies: a view would let a model reach the later frames, or alter what it is scored against.
        future = model.rollout(
            episode.positions[: start + 1].copy(),
            episode.kinds.copy(),
            frames[1:, episode.kinds == DRIVEN].copy(),
            features=None if episode.colors is None else episode.colors.copy(),
            dt=episode.dt,
            track=track,
        )
    except InputError as error:
        if "finite" not in str(error):  # an episode is finite, so only the model's own steps can fail to be
            raise
        return Rollout(name, start, truth, None, velocity, str(error))
    if np.shape(future) != frames[1:].shape:
        raise InputError(f"the model's rollout is {np.shape(future)}; it must return {frames[1:].shape}")
    sound = (np.abs(future) <= LARGEST).all(axis=(1, 2))
    if not sound.all():
        return Rollout(name, start, truth, None, velocity, f"step {sound.argmin() + 1} is not finite")
    return Rollout(name, start, truth, np.concatenate([frames[:1], future]), velocity)
