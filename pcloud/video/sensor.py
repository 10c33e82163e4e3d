"""How a visual model observes a simulated world."""

from typing import Any

import numpy as np

from pcloud.dynamics.sensor import Tracker
from pcloud.io.episodes import DRIVEN
from pcloud.io.rgbd import Video
from pcloud.sim import Cameras


class CameraRig(Tracker):
    """Keeps the last frames of two RGB-D cameras, and of the robot's points."""

    tracks = False

    def __init__(self, world: Any, history: int, rng: np.random.Generator) -> None:
        self.cameras = Cameras(world.model, count=2, size=128, rng=rng)
        super().__init__(world, history, rng)

    def frame(self) -> tuple[np.ndarray, ...]:
        return self.world.positions()[self.world.kinds == DRIVEN], *self.cameras.shoot(self.world.data)[:2]

    def observation(self) -> Video:
        robot, colors, depths = map(np.stack, zip(*self.frames, strict=True))
        return Video(colors, depths, self.cameras.intrinsics, self.cameras.poses, robot, dt=self.world.dt)
