"""The touch rule in a network's place, to show what a planner owes to its model."""

from typing import Any

import numpy as np

from pcloud.dynamics.baselines import touch_rule
from pcloud.io.episodes import DRIVEN, FREE


class TouchRule:
    """A model to plan with, in which what the robot touches moves with it, and nothing ever turns.

    Args:
        model: from `pcloud.load`. It lends its sensor, its history and its sizes.
        contact: the distance at which a driven particle touches.
    """

    def __init__(self, model: Any, contact: float) -> None:
        self._model = model
        self._contact = contact

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_model"), name)

    @property
    def dynamics(self) -> "_Rule":
        """What a planner rolls out."""
        return _Rule(self._model.dynamics, self._contact)


class _Rule(TouchRule):
    def rollout(
        self,
        history: np.ndarray,
        kinds: np.ndarray,
        script: np.ndarray,
        *,
        starts: np.ndarray | None = None,
        **unread: Any,
    ) -> np.ndarray:
        """As `DynamicsModel.rollout` with a batch of scripts."""
        now = history[-1].astype(np.float64)
        driven, free = kinds == DRIVEN, kinds == FREE
        future = np.tile(now, (*script.shape[:2], 1, 1))
        future[:, :, driven] = script
        starts = np.broadcast_to(now[driven] if starts is None else starts, script[:, 0].shape)
        # The candidates lie side by side along x, as one scene.
        pitch = np.ptp(np.r_[future[..., 0].ravel(), starts[..., 0].ravel()]) + self._contact
        offsets = 4 * pitch * np.arange(len(script))[:, None, None] * np.eye(now.shape[1])[0]
        paths = np.concatenate([starts[:, None], script], 1).swapaxes(0, 1) + offsets
        rule = touch_rule(
            np.vstack(now[free] + offsets), paths.reshape(len(paths), -1, now.shape[1]), self._contact
        )
        for frame, places in enumerate(rule):
            future[:, frame, free] = places.reshape(len(script), -1, now.shape[1]) - offsets
        return future
