"""A released path. These names live in `pcloud.video`, where some have others."""

from typing import Any, NamedTuple

from pcloud.io.rgbd import Video
from pcloud.video.geometry import RgbdSettings as SightSettings
from pcloud.video.geometry import preprocess

__all__ = ["Sight", "SightSettings", "see"]


class Sight(NamedTuple):
    """`RgbdInputs` under its released field names."""

    origin: Any
    cameras: Any
    images: Any
    things: Any
    dots: Any
    robot: Any
    ground: Any
    backdrop: Any

    @property
    def objects(self) -> Any:
        return self.things

    @property
    def splats(self) -> Any:
        return self.dots


def see(video: Video, settings: SightSettings) -> Sight:
    """`preprocess`."""
    return Sight(*preprocess(video, settings))
