"""The Geometry of a particle scene. It is built anew for every frame."""

from pcloud.geometry.particles.frame import PADDING, Frame, build_frame
from pcloud.geometry.particles.settings import Motion, ParticleSettings

__all__ = ["PADDING", "Frame", "Motion", "ParticleSettings", "build_frame"]
