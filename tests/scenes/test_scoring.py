from types import SimpleNamespace

import numpy as np
import pytest

from pcloud import InputError, PointCloud
from pcloud.scenes.datasets.scenes import Scenes
from pcloud.scenes.scoring.iou import match_classes, score_scenes


def dataset(classes, *truths, labels_from="the field classification"):
    """Scenes of pairs of truth and prediction. The x of a point is what `model` says of it."""
    readers = [
        lambda pairs=pairs: (PointCloud(np.array(pairs)[:, [1, 1, 1]]), np.array(pairs)[:, 0])
        for pairs in truths
    ]
    names = [str(item) for item in range(len(truths))]
    return Scenes(names, readers, classes, names, [""] * len(names), labels_from)


def model(names):
    def predict(cloud, **options):
        return SimpleNamespace(labels=cloud.points[:, 0].astype(int))

    return SimpleNamespace(names=names, predict=predict, missing=lambda cloud: [])


def test_iou_is_over_all_points_and_the_classes_of_the_truth():
    names = {2: "ground", 6: "building", 20: "car"}
    scenes = dataset(names, [(2, 2), (2, 2), (2, 20), (0, 6)], [(6, 6), (6, 2)], [(0, 2)])
    summary = score_scenes(model(names), scenes, [0, 1, 2]).summary()
    assert summary["per_class"] == {
        "ground": {"label": 2, "points": 3, "iou": 0.5},
        "building": {"label": 6, "points": 2, "iou": 0.5},
    }
    assert (summary["miou"], summary["accuracy"], summary["unlabelled_points"]) == (0.5, 0.6, 2)
    assert summary["confusion"] == [[2, 0, 1], [1, 1, 0], [0, 0, 0]]
    assert [row["accuracy"] for row in summary["per_scene"].values()] == [2 / 3, 0.5, None]
    with pytest.raises(InputError, match="no point of these scenes has a label"):
        score_scenes(model(names), scenes, [2])


def test_a_class_that_the_model_lacks_counts_as_wrong():
    scenes = dataset({2: "ground", 9: "water"}, [(2, 2), (9, 2)])
    summary = score_scenes(model({2: "ground"}), scenes, [0]).summary()
    assert (summary["accuracy"], summary["miou"], summary["known_miou"]) == (0.5, 0.25, 1)
    assert summary["unknown_classes"] == ["water"]


def test_classes_are_matched_by_name_and_else_by_an_id_that_cannot_mislead():
    known = {2: "terrain", 6: "building", 7: "7", 9: "pond"}
    data = {1: "Building", 2: "ground", 6: "roof", 7: "pole", 9: "wall"}
    assert match_classes(known, dataset(data)).places == {1: 1, 2: 0, 6: 4, 7: 2, 9: 5}
    with pytest.raises(InputError, match="knows none"):
        match_classes({2: "ground"}, dataset({2: "wall"}, labels_from="a label file"))
    twice = {1: "tree", 2: "tree"}
    assert match_classes(twice, dataset(twice)).names == ["tree (1)", "tree (2)"]
