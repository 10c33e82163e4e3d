"""Roll a visual model out over a recorded video, without showing it the answer."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pcloud.errors import DivergenceError, InputError
from pcloud.io.rgbd import Video
from pcloud.progress import Track, silent


class Images(Protocol):
    """What scoring reads of a prediction."""

    @property
    def colors(self) -> np.ndarray:
        """(T, V, H, W, 3) bytes."""


class VisualDynamics(Protocol):
    """What scoring needs of a model. `pcloud.load` gives one for a visual model."""

    @property
    def history(self) -> int:
        """How many frames it needs."""

    def rollout(
        self,
        video: Video,
        script: np.ndarray,
        *,
        poses: np.ndarray | None = None,
        intrinsics: np.ndarray | None = None,
        still: bool = False,
        track: Track = silent,
    ) -> Images:
        """The view from (T, V, 4, 4) poses as the robot follows (T, D, 3). With `still`, only it moves."""


class Forecast(NamedTuple):
    """Predicted images, or why there are none."""

    colors: np.ndarray | None  # (T, V, H, W, 3) bytes
    divergence: str | None = None


@dataclass(frozen=True)
class VideoRollout:
    """A prediction of T steps beside its truth."""

    name: str
    past: Video  # the frames that were given
    truth: Video  # T + 1 frames, from the last of those
    changed: np.ndarray  # (T, C, H, W), by `changed_pixels`
    prediction: np.ndarray | None  # (T, C, H, W, 3), or None if it diverged


def forecast(
    model: VisualDynamics,
    past: Video,
    script: np.ndarray,
    poses: np.ndarray,
    intrinsics: np.ndarray,
    *,
    still: bool = False,
    track: Track = silent,
) -> Forecast:
    """What cameras with (T, V, 4, 4) poses will see. The model gets no `kinds`.

    Raises:
        InputError: the model refuses the video, or answers with other images than were asked for.
    """
    # Copies: a view would let a model reach the later frames, or alter what it is scored against.
    colors, depths, lenses, cameras, robot = (
        part.copy() for part in (past.colors, past.depths, past.intrinsics, past.poses, past.robot)
    )
    given = Video(colors, depths, lenses, cameras, robot, dt=past.dt, cropped=True)
    try:
        found = model.rollout(
            given, script.copy(), poses=poses.copy(), intrinsics=intrinsics.copy(), still=still, track=track
        ).colors
    except DivergenceError as error:
        return Forecast(None, str(error))
    shape = (*poses.shape[:2], *past.colors.shape[2:])
    if found.shape != shape or found.dtype != np.uint8:
        raise InputError(f"the model's colors are {found.shape} {found.dtype}; they must be {shape} uint8")
    return Forecast(found)
