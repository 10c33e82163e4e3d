"""A scene segmenter's IoU: one prediction per scene, counted over every labelled point."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcloud.core import UNLABELLED
from pcloud.core.datasets.own_files import is_classification
from pcloud.errors import InputError, error_context
from pcloud.progress import Track, silent
from pcloud.scenes.datasets.scenes import Scene, Scenes
from pcloud.scenes.predictor import MEMORY, SceneSegmenter
from pcloud.scenes.standard import ASPRS, CLASSIFICATION


@dataclass(frozen=True)
class Classes:
    """The model's classes, and after them those that only the data has."""

    ids: list[int]
    names: list[str]  # distinct
    known: int  # how many are the model's
    places: dict[int, int]  # where each of the data's ids stands among them


@dataclass(frozen=True)
class Comparison:
    """One scene's truth and prediction, as (N,) positions among the `Classes`, or `UNLABELLED`."""

    scene: Scene
    classes: Classes
    truth: np.ndarray
    predicted: np.ndarray
    confusion: np.ndarray


@dataclass(frozen=True)
class SceneScore:
    """Counts over all the scenes."""

    classes: Classes
    confusion: np.ndarray  # (C, C) points, with a row per true class and a column per predicted one
    per_scene: dict[str, dict[str, Any]]
    unlabelled: int  # the points that do not count
    missing: list[str]  # the model's inputs that some scene lacks

    def summary(self) -> dict[str, Any]:
        """The figures as plain values for JSON. A class that the model lacks has IoU 0, and counts."""
        classes = self.classes
        true = self.confusion.sum(axis=1)
        iou = class_iou(self.confusion)
        present = np.flatnonzero(true).tolist()
        return {
            **figures(self.confusion),
            "class_accuracy": float(np.mean(self.confusion.diagonal()[present] / true[present])),
            "known_miou": figures(self.confusion[: classes.known, : classes.known])["miou"],
            "scenes": len(self.per_scene),
            "unlabelled_points": self.unlabelled,
            "unknown_classes": [classes.names[row] for row in present if row >= classes.known],
            "missing": self.missing,
            "per_class": {
                classes.names[row]: {"label": classes.ids[row], "points": int(true[row]), "iou": iou[row]}
                for row in present
            },
            "per_scene": self.per_scene,
            "classes": classes.names,
            "confusion": self.confusion.tolist(),
        }


def class_iou(confusion: np.ndarray) -> list[float]:
    """Each class's intersection over union."""
    both = confusion.diagonal()
    return (both / np.maximum(confusion.sum(axis=0) + confusion.sum(axis=1) - both, 1)).tolist()


def figures(confusion: np.ndarray) -> dict[str, Any]:
    """Accuracy, and the mean IoU of the classes that the truth has. Without a point, each is None."""
    points = int(confusion.sum())
    present = confusion.any(axis=1)
    return {
        "accuracy": float(confusion.trace() / points) if points else None,
        "miou": float(np.mean(class_iou(confusion), where=present)) if points else None,
        "points": points,
    }


def score_scenes(
    model: SceneSegmenter,
    scenes: Scenes,
    rows: Sequence[int] | np.ndarray,
    *,
    scale: float | None = None,
    memory: float = MEMORY,
    votes: int | None = None,
    watch: Callable[[Comparison], None] | None = None,
    track: Track = silent,
) -> SceneScore:
    """Label some of the scenes as `predict` would, holding one at a time.

    Args:
        model: a scene segmenter.
        scenes: the dataset.
        rows: which scenes to score, such as `scenes.unseen(...)`.
        scale: metres per unit of the files. By default each LAS file's coordinate system tells.
        memory: the budget of each prediction, in GB.
        votes: its passes; by default the model's own.
        watch: is shown each scene, to draw it.
        track: reports progress.

    Raises:
        InputError: the model knows none of the data's classes, or no point of these scenes has a label.
    """
    classes = match_classes(model.names, scenes)
    size = len(classes.ids)
    total = np.zeros((size, size), np.int64)
    per_scene = {}
    unlabelled = 0
    missing = list[str]()
    for step in track(range(len(rows)), "Scoring"):
        scene = scenes.read(rows[step])
        fields = {name: values for name, values in scene.cloud.fields.items() if name != CLASSIFICATION}
        with error_context(scene.name):
            labels = model.predict(
                replace(scene.cloud, fields=fields),
                up=scenes.up,
                scale=scale,
                memory=memory,
                votes=votes,
                track=track,
            ).labels
        truth = _positions(scene.labels, classes.places)
        predicted = _positions(labels, {label: row for row, label in enumerate(model.names)})
        counted = truth != UNLABELLED
        pairs = truth[counted].astype(np.int64) * size + predicted[counted]
        confusion = np.bincount(pairs, minlength=size**2).reshape(size, size)
        total += confusion
        per_scene[scene.name] = figures(confusion)
        unlabelled += len(truth) - len(pairs)
        missing += [name for name in model.missing(scene.cloud) if name not in missing]
        if watch and len(pairs):
            watch(Comparison(scene, classes, truth, predicted, confusion))
    if not total.any():
        raise InputError("no point of these scenes has a label; score others, or check data.unlabelled")
    return SceneScore(classes, total, per_scene, unlabelled, missing)


def match_classes(known: dict[int, str], scenes: Scenes) -> Classes:
    """Match the data's classes to the model's by name, and else by id where the names cannot disagree.

    They cannot if one side has no name, if the data has only the LAS standard's, or if both sides' ids
    are LAS classes.
    """
    ids = list(known)
    names = list(known.values())
    folded = [name.casefold() for name in names]
    places = {}
    named = {name.casefold() for name in scenes.classes.values()}
    for label, name in scenes.classes.items():
        own = known.get(label)
        standard = ASPRS.get(label) in (name, own) and is_classification(scenes.labels_from)
        if own is not None and own.casefold() == name.casefold():
            places[label] = ids.index(label)
        elif name.casefold() in folded:
            places[label] = folded.index(name.casefold())
        elif own is not None and own.casefold() not in named and (standard or str(label) in (name, own)):
            places[label] = ids.index(label)
        else:
            places[label] = len(ids)
            ids.append(label)
            names.append(name)
    if min(places.values()) >= len(known):
        raise InputError(
            f"the model knows none of the data's classes, such as {names[len(known)]!r}; score it on the "
            "kind of data that it was trained for, or give the model's names in classes.txt"
        )
    uses = Counter(names)
    names = [name if uses[name] == 1 else f"{name} ({label})" for label, name in zip(ids, names, strict=True)]
    return Classes(ids, names, len(known), places)


def _positions(labels: np.ndarray, places: dict[int, int]) -> np.ndarray:
    positions = np.full(len(labels), UNLABELLED, np.int16)
    for label, place in places.items():
        positions[labels == label] = place
    return positions
