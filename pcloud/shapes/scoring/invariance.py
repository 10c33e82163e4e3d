"""Open a model's prediction up, so that the invariance harness sees each of its stages."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from pcloud.cloud import PointCloud
from pcloud.core.invariance.observation import Observation
from pcloud.shapes.geometry import describe, prepare
from pcloud.shapes.predictor import Classifier, Segmenter


def observe(model: Classifier | Segmenter, up: str | None = None) -> Callable[[np.ndarray], Observation]:
    """A function for `check_invariance` that gives the model's graph, encoding, scores and labels.

    A segmenter infers the category, so that is checked too.

    Points that thinning leaves out have no edges and a zero encoding, unless they coincide with a
    kept one: which of two equal points is kept must not count as a change.
    """

    def function(points: np.ndarray) -> Observation:
        prepared, rows, whole = prepare(PointCloud(points), model.geometry, up or model.up)
        assert rows is not None  # only a mesh has none
        surface, graph, _ = description = describe([prepared], model.geometry)
        places = scipy.sparse.eye_array(len(points), format="csr")
        if len(rows) < len(points):
            places = places[np.unique(points, axis=0, return_inverse=True)[1]]
        spread = places @ places[rows].T  # (input rows, kept points)
        encoding = spread @ surface.spectrum[0, : len(rows)].numpy()
        adjacency = spread @ graph.adjacency() @ spread.T
        if isinstance(model, Segmenter):
            scores, _ = model.probabilities(description, whole, None)
            return Observation(scores, scores.argmax(1), encoding, adjacency, per_point=True)
        scores = model.probabilities(surface)[0]
        return Observation(scores, int(scores.argmax()), encoding, adjacency)

    return function
