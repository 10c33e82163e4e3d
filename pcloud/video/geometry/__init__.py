"""The Geometry of two RGB-D frames: which pixels are things, which are the robot, and what lies behind."""

from pcloud.video.geometry.inputs import Sight, see
from pcloud.video.geometry.settings import SightSettings

__all__ = ["Sight", "SightSettings", "see"]
