"""What `pcloud info` says of a model or a dataset of shapes."""

from collections import Counter

import numpy as np

from pcloud.core import UNLABELLED, Source, Summary, track
from pcloud.core.datasets.splits import TEST_SHARE
from pcloud.shapes.datasets import OWN
from pcloud.shapes.datasets.own import divide
from pcloud.shapes.predictor import Classifier, Segmenter


def describe_model(model: Classifier | Segmenter) -> Summary:
    """What it sees and answers."""
    return {
        "task": "segment" if isinstance(model, Segmenter) else "classify",
        "encoding": model.network.settings.encoding,
        "attention": model.network.settings.attention,
        "up": model.up,
        "pose": model.geometry.pose,
        "points": model.geometry.points,
        "classes": model.names,
    } | ({"categories": model.categories} if model.categories else {})


def describe_dataset(source: Source) -> Summary:
    """Its splits, and how common each class and part is."""
    shapes = source.open("train", track)
    facts: Summary = {"task": "segment" if shapes.scheme else "classify"}
    if source.name in OWN:
        train, validation, test = divide(shapes, TEST_SHARE, 0, {})
        splits = {"train": shapes.select(np.union1d(train, validation)), "test": shapes.select(test)}
        facts["ignored"] = list(shapes.ignored)
    else:
        splits = {"train": shapes, "test": source.open("test", track)}
        facts["up"] = shapes.up
    facts |= {"labels_from": shapes.labels_from} if shapes.labels_from else {}
    facts["shapes"] = {split: len(own) for split, own in splits.items()}
    if not shapes.scheme or shapes.scheme.categories:
        counts = Counter(shapes.classes[label] for own in splits.values() for label in own.labels)
        facts["classes"] = {name: counts[name] for name in shapes.classes}
    if shapes.scheme:
        points: Counter[int] = Counter()
        for ids in (ids for own in splits.values() for ids in own.parts):
            points.update(
                dict(zip(*(part.tolist() for part in np.unique(ids, return_counts=True)), strict=True))
            )
        facts["parts"] = {
            label: {"name": name, "points": points[label]} for label, name in shapes.scheme.names.items()
        }
        facts["unlabelled_points"] = points[UNLABELLED]
    return facts
