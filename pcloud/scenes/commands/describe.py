"""What `pcloud info` says of a model or a dataset of scenes."""

from pcloud.core import Source, Summary, track
from pcloud.core.datasets.splits import TEST_SHARE
from pcloud.scenes.datasets.scenes import COUNTED
from pcloud.scenes.predictor import SceneSegmenter


def describe_model(model: SceneSegmenter) -> Summary:
    """What it sees and answers."""
    return {
        "encoding": model.network.settings.encoding,
        "attention": model.network.settings.attention,
        "up": model.up,
        "voxels": model.geometry.voxels,
        "inputs": model.geometry.inputs,
        "classes": model.names,
    }


def describe_dataset(source: Source) -> Summary:
    """Its splits, and how common each class is."""
    scenes = source.open(track=track)
    counts = scenes.class_counts(range(len(scenes)), track)
    return {
        "task": "scenes",
        "up": scenes.up,
        "ignored": scenes.ignored,
        "labels_from": scenes.labels_from,
        "scenes": {split: len(rows) for split, rows in scenes.divide(TEST_SHARE, 0, {})._asdict().items()},
        "classes": {
            label: {"name": name, "points": int(count)}
            for (label, name), count in zip(scenes.classes.items(), counts, strict=True)
        },
        "points_estimated": scenes.counts is None and len(scenes) > COUNTED,
    }
