"""Sand on a table, and a blade that is moved a frame at a time."""

import numpy as np

from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.sim.materials.mpm import Continuum
from pcloud.sim.materials.properties import FRAME_TIME, MATERIALS, SPACING
from pcloud.sim.materials.scene import SETTLING_FRAMES, TABLE_COLOR, TOOL_COLOR
from pcloud.sim.materials.tools import TALL, Tool

BLADE = np.array([0, 0.035, TALL])
ROUNDING = 0.011
HALF = 0.33  # of the table's side


class Sandbox:
    """Grains that start at (N, 3) `places`, and a blade that stands on the table at (2,) `start`."""

    dt = FRAME_TIME

    def __init__(self, places: np.ndarray, start: np.ndarray) -> None:
        self._pose = np.r_[start, TALL, 0]
        blade = Tool(BLADE, ROUNDING, np.array([[0, 0, 1.0, 0]]))  # aloft, so that its foot gets particles
        corners = np.array([[-HALF, -HALF, TALL, 0], [HALF, HALF, TALL, 0]])
        self._continuum = Continuum(MATERIALS["sand"], places, [Tool(BLADE, ROUNDING, corners)])
        self._blade = (blade.particles(1.25 * SPACING)[0] - [0, 0, 1]) @ [[1, 0], [1j, 0], [0, 1]]
        axis = np.arange(-HALF, HALF, 3 * SPACING)
        self._table = np.stack(np.meshgrid(axis, axis, 0), -1).reshape(-1, 3)
        self.kinds = np.repeat([FREE, STATIC, DRIVEN], [len(places), len(self._table), len(self._blade)])
        self.colors = np.array([MATERIALS["sand"].color, TABLE_COLOR, TOOL_COLOR])[self.kinds]
        for _ in range(SETTLING_FRAMES):
            self.step(np.zeros(4))

    def step(self, action: np.ndarray) -> None:
        """Shift the blade along x, y and z, and turn it about z."""
        self._grains = self._continuum.move(self._pose[None], (self._pose + action)[None])
        self._pose = self._pose + action

    def positions(self) -> np.ndarray:
        """(N, 3) now."""
        flat = self._blade[:, 0] * np.exp(1j * self._pose[3])
        blade = np.column_stack([flat.real, flat.imag, self._blade[:, 1].real]) + self._pose[:3]
        return np.vstack([self._grains, self._table, blade])
