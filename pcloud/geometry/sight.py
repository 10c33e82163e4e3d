"""A released path. These names live in `pcloud.video`."""

from pcloud.video.geometry import Sight, SightSettings, see

__all__ = ["Sight", "SightSettings", "see"]
