"""A released path. These names live in `pcloud.dynamics`."""

from pcloud.dynamics.geometry import PADDING, Frame, Motion, ParticleSettings, build_frame

__all__ = ["PADDING", "Frame", "Motion", "ParticleSettings", "build_frame"]
