"""A released path. These names live in the families' folders, and in `pcloud.core`."""

from typing import TYPE_CHECKING

from pcloud.deferred import deferred_imports

if TYPE_CHECKING:
    from pcloud.core.loading import load, shipped_names
    from pcloud.dynamics.predictor import Simulator
    from pcloud.graphs.predictor import GraphAnswer, GraphPredictor
    from pcloud.scenes.predictor import SceneSegmenter
    from pcloud.shapes.predictor.classifier import Classification, Classifier
    from pcloud.shapes.predictor.segmenter import Segmentation, Segmenter
    from pcloud.video.predictor import Prediction, VisualSimulator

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
