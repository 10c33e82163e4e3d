"""The Geometry of a whole scene, in metres and with z up.

PointCloud -> `scene_points` -> ScenePoints -> crop or `tiles` -> `build_pyramid` -> model
"""

from pcloud.scenes.geometry.inputs import (
    INPUTS,
    ScenePoints,
    available_inputs,
    input_channels,
    input_columns,
    metres_per_unit,
    scene_points,
)
from pcloud.scenes.geometry.pyramid import Level, Pyramid, build_pyramid, point_channels
from pcloud.scenes.geometry.settings import SceneSettings
from pcloud.scenes.geometry.strata import Strata

__all__ = [
    "INPUTS",
    "Level",
    "Pyramid",
    "ScenePoints",
    "SceneSettings",
    "Strata",
    "available_inputs",
    "build_pyramid",
    "input_channels",
    "input_columns",
    "metres_per_unit",
    "point_channels",
    "scene_points",
]
