"""The Geometry of a particle scene. It is built anew for every frame."""

from pcloud.dynamics.geometry.features import State, color_channels
from pcloud.dynamics.geometry.frame import PADDING, Frame, build_frame
from pcloud.dynamics.geometry.settings import Motion, ParticleSettings

__all__ = ["PADDING", "Frame", "Motion", "ParticleSettings", "State", "build_frame", "color_channels"]
