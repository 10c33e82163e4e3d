"""A released path. These names live in the families' folders, and in `pcloud.core`."""

from typing import TYPE_CHECKING

from pcloud.deferred import deferred_imports

if TYPE_CHECKING:
    from pcloud.core.loading import load, shipped_names
    from pcloud.core.predictor import Segmentation
    from pcloud.dynamics.predictor import DynamicsModel as Simulator
    from pcloud.graphs.predictor import GraphAnswer, GraphPredictor
    from pcloud.scenes.predictor import SceneSegmenter
    from pcloud.shapes.predictor import Classification, Classifier, Segmenter
    from pcloud.video.predictor import Prediction
    from pcloud.video.predictor import VisualDynamicsModel as VisualSimulator

__all__ = [
    "Classification",
    "Classifier",
    "GraphAnswer",
    "GraphPredictor",
    "Prediction",
    "SceneSegmenter",
    "Segmentation",
    "Segmenter",
    "Simulator",
    "VisualSimulator",
    "load",
    "shipped_names",
]
__getattr__ = deferred_imports(__name__)
