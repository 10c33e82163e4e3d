from dataclasses import replace

import numpy as np
import pytest

import pcloud
from pcloud import InputError
from pcloud.shapes.datasets.generated import generate
from pcloud.shapes.scoring.classification import Score, score


def test_figures_of_a_known_case():
    probabilities = np.array([[0.8, 0.1, 0.1], [0.7, 0.2, 0.1], [0.4, 0.5, 0.1], [0.0, 0.1, 0.9]])
    result = Score(["a", "b", "absent"], np.array([0, 0, 0, 1]), probabilities)
    summary = result.summary()
    assert summary["accuracy"] == 0.5 and summary["class_accuracy"] == pytest.approx(1 / 3)
    assert summary["confusion"] == [[2, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert result.worst_mistakes(5).tolist() == [3, 2]


def test_each_shape_counts_once_as_predict_sees_it_and_twice_gives_the_same(tiny_run):
    model, shapes = pcloud.load(tiny_run), generate("test").select(np.arange(33))
    result = score(model, shapes)
    alone = [model.predict(points).scores for points in shapes.sources]
    np.testing.assert_allclose(result.probabilities, alone, atol=1e-5)
    assert np.array_equal(score(model, shapes).probabilities, result.probabilities)


def test_classes_are_matched_by_name(tiny_run):
    model, shapes = pcloud.load(tiny_run), generate("test").select(np.arange(16))
    reordered = replace(shapes, classes=shapes.classes[::-1], labels=7 - shapes.labels)
    assert score(model, reordered).summary() == score(model, shapes).summary()
    with pytest.raises(InputError, match="does not know 8"):
        score(model, replace(shapes, classes=list("abcdefgh")))
