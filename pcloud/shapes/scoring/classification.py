"""A classifier's accuracy on a labelled split: one prediction per shape, no voting."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core.invariance.transforms import rotate
from pcloud.errors import InputError
from pcloud.progress import Track, silent
from pcloud.shapes import Classifier, Shapes
from pcloud.shapes.geometry import describe, prepare

BATCH = 32


@dataclass(frozen=True)
class Score:
    """Every shape's prediction beside its truth. Classes are in the model's order."""

    classes: list[str]
    truth: np.ndarray  # (S,) positions in `classes`
    probabilities: np.ndarray  # (S, C)

    @property
    def predicted(self) -> np.ndarray:
        """(S,) positions in `classes`."""
        return self.probabilities.argmax(axis=1)

    @property
    def confusion(self) -> np.ndarray:
        """(C, C) counts, with a row per true class and a column per predicted one."""
        counts = np.zeros((len(self.classes), len(self.classes)), np.int64)
        np.add.at(counts, (self.truth, self.predicted), 1)
        return counts

    def worst_mistakes(self, count: int) -> np.ndarray:
        """The wrong shapes whose true class fell farthest behind the predicted one."""
        wrong = np.flatnonzero(self.predicted != self.truth)
        behind = self.probabilities[wrong].max(axis=1) - self.probabilities[wrong, self.truth[wrong]]
        return wrong[np.argsort(-behind, kind="stable")[:count]]

    def summary(self) -> dict[str, Any]:
        """The figures as plain values for JSON. The class mean is over the classes present."""
        confusion = self.confusion
        per_class = {
            name: {"shapes": int(row.sum()), "accuracy": float(row[label] / row.sum())}
            for label, (name, row) in enumerate(zip(self.classes, confusion, strict=True))
            if row.any()
        }
        return {
            "accuracy": float(confusion.trace() / confusion.sum()),
            "class_accuracy": float(np.mean([figures["accuracy"] for figures in per_class.values()])),
            "shapes": len(self.truth),
            "per_class": per_class,
            "classes": self.classes,
            "confusion": confusion.tolist(),
        }


def posed(shapes: Shapes, item: int, seed: int | None) -> PointCloud:
    """One shape as it stands or, given a seed, after a random rotation of its own."""
    cloud = shapes.cloud(item)
    if seed is None:
        return cloud
    return PointCloud(rotate(cloud.points, np.random.default_rng([seed, item]))[0], faces=cloud.faces)


def score(
    model: Classifier, shapes: Shapes, *, rotated: bool = False, seed: int = 0, track: Track = silent
) -> Score:
    """Classify every shape as `predict` would; if `rotated`, each after a random rotation of its own.

    Raises:
        InputError: the data has a class, by name, that the model does not know.
    """
    classes = list(model.names.values())
    present = [shapes.classes[label] for label in np.unique(shapes.labels)]
    if unknown := [name for name in present if name not in classes]:
        raise InputError(
            f"the model does not know {len(unknown)} of the data's classes, such as {unknown[0]!r}; "
            "score it on the dataset that it was trained for"
        )

    def prepared(item: int) -> np.ndarray:
        return prepare(posed(shapes, item, seed if rotated else None), model.geometry, shapes.up).points

    probabilities = []
    for first in track(range(0, len(shapes), BATCH), "Scoring"):
        clouds = [prepared(item) for item in range(first, min(first + BATCH, len(shapes)))]
        probabilities.append(model.probabilities(describe(clouds, model.geometry, model.network.spectral)[0]))
    truth = np.array([classes.index(shapes.classes[label]) for label in shapes.labels])
    return Score(classes, truth, np.concatenate(probabilities))
