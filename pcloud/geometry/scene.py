"""A released path. These names live in `pcloud.scenes`."""

from pcloud.scenes.geometry import (
    INPUTS,
    Level,
    Pyramid,
    ScenePoints,
    SceneSettings,
    available_inputs,
    build_pyramid,
    scene_points,
)

__all__ = [
    "INPUTS",
    "Level",
    "Pyramid",
    "ScenePoints",
    "SceneSettings",
    "available_inputs",
    "build_pyramid",
    "scene_points",
]
