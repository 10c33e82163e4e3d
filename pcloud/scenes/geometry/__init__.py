"""The Geometry of a whole scene, in metres and with z up.

PointCloud -> `scene_points` -> ScenePoints -> crop or `tiles` -> `build_pyramid` -> model
"""

from pcloud.scenes.geometry.inputs import INPUTS, ScenePoints, available_inputs, scene_points
from pcloud.scenes.geometry.pyramid import Level, Pyramid, build_pyramid
from pcloud.scenes.geometry.settings import SceneSettings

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
