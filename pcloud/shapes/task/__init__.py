"""Choose the task that the data calls for."""

import warnings
from dataclasses import replace

from pcloud.core.model_file import ModelFile, build_segmenter
from pcloud.core.training.optimiser import Optimisation
from pcloud.core.training.task import Task
from pcloud.nn.attention import ATTENTIONS, DenseAttention
from pcloud.shapes.datasets.shapes import PartScheme
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.model.pct import PctClassifier, PctSettings
from pcloud.shapes.task.classification import ShapeClassification
from pcloud.shapes.task.segmentation import PartSegmentation


def make_task(
    classes: list[str],
    scheme: PartScheme | None,
    geometry: GeometrySettings,
    network: PctSettings = PctSettings(),
    optimisation: Optimisation = Optimisation(),
    label_smoothing: float = 0.2,
) -> Task:
    """A new classifier or, if the data has parts, a new segmenter, with its loss and optimiser.

    Args:
        classes: the class names, from the data.
        scheme: the parts, from the data.
        geometry: the data's geometry settings.
        network: the architecture.
        optimisation: learning rates and their schedule.
        label_smoothing: the share of each target that is spread over all classes.
    """
    if network.relations and not issubclass(
        ATTENTIONS.get(network.attention, DenseAttention), DenseAttention
    ):
        warnings.warn(
            f"{network.attention} attention has no weight for each pair, so relations are off", stacklevel=2
        )
        network = replace(network, relations=False)
    if scheme is None:
        file = ModelFile(PctClassifier(network, geometry, len(classes)), dict(enumerate(classes)), {})
        return ShapeClassification(file, optimisation, label_smoothing)
    segmenter = build_segmenter(network, geometry, scheme.names, scheme.categories)
    file = ModelFile(segmenter, scheme.names, {}, categories=scheme.categories)
    return PartSegmentation(file, optimisation, label_smoothing)
