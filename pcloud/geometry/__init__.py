"""What is derived from positions without learning, as far as several families share it.

The names from `pcloud.shapes` were released under this path.
"""

from typing import TYPE_CHECKING

from pcloud.deferred import deferred_imports

if TYPE_CHECKING:
    from pcloud.geometry.axes import UP_AXES, turn_upright
    from pcloud.geometry.topology import Topology
    from pcloud.geometry.transform import AddSpectralCoordinates
    from pcloud.shapes.geometry import (
        Geometry,
        GeometrySettings,
        Patches,
        Prepared,
        Surface,
        describe,
        interpolate,
        patch,
        prepare,
    )

__all__ = [
    "UP_AXES",
    "AddSpectralCoordinates",
    "Geometry",
    "GeometrySettings",
    "Patches",
    "Prepared",
    "Surface",
    "Topology",
    "describe",
    "interpolate",
    "patch",
    "prepare",
    "turn_upright",
]
__getattr__ = deferred_imports(__name__)
