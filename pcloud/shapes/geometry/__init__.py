"""The Geometry of a shape. Training and prediction share this code.

    PointCloud -> `prepare` -> points -> `describe` -> Surface -> `patch` -> Geometry -> model

A `Surface` is worth caching. Patches are cheap, so training cuts them anew after augmentation.
"""

from pcloud.shapes.geometry.interpolation import interpolate
from pcloud.shapes.geometry.patches import Geometry, Patches, patch
from pcloud.shapes.geometry.preparation import Prepared, prepare
from pcloud.shapes.geometry.settings import GeometrySettings
from pcloud.shapes.geometry.surface import Description, Surface, describe, gather

__all__ = [
    "Description",
    "Geometry",
    "GeometrySettings",
    "Patches",
    "Prepared",
    "Surface",
    "describe",
    "gather",
    "interpolate",
    "patch",
    "prepare",
]
