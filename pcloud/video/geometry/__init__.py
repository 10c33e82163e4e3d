"""The Geometry of two RGB-D frames: which pixels are objects, which are the robot, and what lies behind."""

from pcloud.video.geometry.inputs import IMAGE_CHANNELS, Cameras, RgbdInputs, moved_poses, preprocess
from pcloud.video.geometry.settings import RgbdSettings

__all__ = ["IMAGE_CHANNELS", "Cameras", "RgbdInputs", "RgbdSettings", "moved_poses", "preprocess"]
