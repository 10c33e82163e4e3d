"""Open a model's prediction up, so that the invariance harness sees each of its stages."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from pcloud.cloud import PointCloud
from pcloud.evaluation.invariance import Observation
from pcloud.geometry import describe, prepare
from pcloud.inference import Classifier


def observe(model: Classifier, up: str = "z") -> Callable[[np.ndarray], Observation]:
    """A function for `check_invariance` that gives the model's graph, encoding, scores and label.

    Points that thinning leaves out have no edges and a zero encoding.
    """

    def function(points: np.ndarray) -> Observation:
        prepared, rows = prepare(PointCloud(points), model.geometry, up)
        assert rows is not None  # only a mesh has none
        surface, graph = describe([prepared], model.geometry)
        scores = model.probabilities(surface)[0]
        encoding = np.zeros((len(points), model.geometry.m))
        encoding[rows] = surface.spectrum[0, : len(rows)].numpy()
        links = graph.adjacency().tocoo()
        adjacency = scipy.sparse.csr_array(
            (links.data, (rows[links.row], rows[links.col])), shape=(len(points), len(points))
        )
        return Observation(scores, int(scores.argmax()), encoding, adjacency)

    return function
