from dataclasses import replace

import numpy as np
import pytest

import pcloud
from pcloud import InputError
from pcloud.shapes.datasets.generated import generate_parts
from pcloud.shapes.datasets.shapes import PartScheme
from pcloud.shapes.scoring.segmentation import PartScore, score_parts

SCHEME = PartScheme({0: "a", 1: "b", 4: "c", 8: "d", 9: "e"}, {"One": [0, 1, 4], "Two": [8, 9]})
TRUTH = [np.array(row) for row in ([0, 0, 1, 1, -1], [0, 1, 2], [3, 3, 3, 3])]
PREDICTED = [np.array(row) for row in ([0, 1, 1, 1, 2], [0, 1, 2], [3, 3, 3, 4])]


def test_the_figures_by_hand():
    summary = PartScore(SCHEME, ["One", "One", "Two"], ["One", "Two", "Two"], TRUTH, PREDICTED).summary()
    # Part c is absent from both sides of the first shape; part e is only predicted in the last.
    shapes = [(1 / 2 + 2 / 3 + 1) / 3, 1, (3 / 4 + 0) / 2]
    assert summary["instance_miou"] == pytest.approx(np.mean(shapes))
    assert summary["class_miou"] == pytest.approx((np.mean(shapes[:2]) + shapes[2]) / 2)
    assert summary["point_accuracy"] == pytest.approx(9 / 11)
    assert summary["category_accuracy"] == pytest.approx(2 / 3)
    assert summary["per_category"]["Two"] == {"shapes": 1, "miou": shapes[2]}


def test_without_categories_only_parts_that_occur_count():
    summary = PartScore(PartScheme(SCHEME.names), [None] * 3, [None] * 3, TRUTH, PREDICTED).summary()
    assert summary["class_miou"] == pytest.approx(np.mean([2 / 3, 3 / 4, 1, 3 / 4, 0]))
    assert summary["instance_miou"] == pytest.approx(np.mean([(1 / 2 + 2 / 3) / 2, 1, 3 / 8]))
    assert summary["category_accuracy"] is None
    assert summary["per_part"][8] == {"name": "d", "iou": 3 / 4}


def test_scoring_is_predict_and_repeats(segmenter_run):
    model, shapes = pcloud.load(segmenter_run), generate_parts("test").select(np.arange(6))
    summary = score_parts(model, shapes).summary()
    right = [
        model.predict(points, shapes.classes[label]).labels == parts
        for points, label, parts in zip(shapes.sources, shapes.labels, shapes.parts, strict=True)
    ]
    assert summary["point_accuracy"] == pytest.approx(np.concatenate(right).mean())
    assert score_parts(model, shapes).summary() == summary


def test_other_parts_under_the_same_ids_are_refused(segmenter_run):
    shapes = generate_parts("test").select(np.arange(3))
    renamed = replace(shapes, scheme=PartScheme(shapes.scheme.names | {1: "wing"}))
    with pytest.raises(InputError, match=r"does not know 1 .* 1 \(wing\)"):
        score_parts(pcloud.load(segmenter_run), renamed)


def test_named_parts_are_matched_whatever_their_ids(segmenter_run):
    model, shapes = pcloud.load(segmenter_run), generate_parts("test").select(np.arange(3))
    names = {70 - 10 * label: name for label, name in reversed(shapes.scheme.names.items())}
    parts = [70 - 10 * ids for ids in shapes.parts]
    renumbered = replace(shapes, parts=parts, scheme=replace(shapes.scheme, names=names))
    assert score_parts(model, renumbered).summary() == score_parts(model, shapes).summary()
