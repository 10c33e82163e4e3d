"""How RGB-D frames become particles."""

import math
from dataclasses import dataclass

from pcloud.dynamics.geometry import ParticleSettings
from pcloud.errors import InputError, check_counts


@dataclass
class RgbdSettings(ParticleSettings):
    """What the visual model sees of each frame. Lengths are in metres, with z up.

    Args:
        size: images are thinned to about this many pixels a side for the U-Net, and for training.
        table: the height of the surface that objects lie on; by default the most common one.
        within: what is farther than this from the middle of the robot's points is scenery.
        slack: how far the robot's pixels may lie from its surface, through errors of depth and calibration.
        robot_points: the most that the network reads.
        hues: even without `colors`, hues tell an object's pixels from the robot's, and match them to the
            frame before. A textured object then stays one cluster.
    """

    history: int = 2
    spacing: float = 0.025
    pieces: float = 0.02
    size: int = 128
    table: float | None = None
    within: float = 1.0
    slack: float = 0.002
    robot_points: int = 768
    hues: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.history != 2:
            raise InputError(f"geometry.history must be 2 for a visual model, not {self.history}")
        if self.materials:
            raise InputError("geometry.materials must be empty: a visual model reads them from the images")
        check_counts("geometry.", size=self.size, robot_points=self.robot_points)
        for name in ("spacing", "within", "slack"):
            if not getattr(self, name) > 0:
                raise InputError(f"geometry.{name} must be a length above 0, not {getattr(self, name)}")
        if not math.isfinite(self.table or 0):
            raise InputError(f"geometry.table must be a height or null, not {self.table}")

    def stride(self, height: int, width: int) -> int:
        """Every so many pixels of such an image are kept."""
        return max(1, round(max(height, width) / self.size))
