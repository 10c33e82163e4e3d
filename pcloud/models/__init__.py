"""A released path. These names live in the families' folders."""

from typing import TYPE_CHECKING

from pcloud.deferred import deferred_imports

if TYPE_CHECKING:
    from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings
    from pcloud.graphs.model import GpsNetwork, GpsSettings
    from pcloud.scenes.model import PyramidSettings, SceneNetwork
    from pcloud.shapes.model.pct import PctClassifier, PctSettings
    from pcloud.shapes.model.segmenter import PctSegmenter
    from pcloud.video.model.network import VisualNetwork, VisualSettings

__all__ = [
    "GpsNetwork",
    "GpsSettings",
    "Interlacer",
    "InterlacerSettings",
    "PctClassifier",
    "PctSegmenter",
    "PctSettings",
    "PyramidSettings",
    "SceneNetwork",
    "VisualNetwork",
    "VisualSettings",
]
__getattr__ = deferred_imports(__name__)
