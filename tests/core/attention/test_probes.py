from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from pcloud.core.attention import diagnosis
from pcloud.core.model_file import ModelFile
from pcloud.progress import silent
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.model.pct import PctClassifier, PctSettings
from pcloud.shapes.predictor import Classifier
from pcloud.shapes.scoring import probe as shape_probe
from pcloud.shapes.scoring.probe import ShapeProbe
from tests.support import blob

GEOMETRY = GeometrySettings(points=64, k=8, centres=[24], neighbours=[6])
SHAPES = Shapes([blob(90), blob(50, 1)], np.array([0, 1]), ["one", "two"], ["a", "b"], "z")


def classifier(geometry=GEOMETRY, **settings):
    network = PctClassifier(PctSettings(width=24, heads=2, depth=2, **settings), geometry, 2)
    return Classifier(ModelFile(network, {0: "a", 1: "b"}, {}), torch.device("cpu"))


def logits(model, grade):
    found = []
    with model.network.register_forward_hook(lambda _, arguments, output: found.append(output)):
        ShapeProbe(model, SHAPES, model).score(grade, silent)
    return found[0]


@pytest.mark.parametrize(
    "settings", [{}, {"encoding": "none", "attention": "grf"}, {"encoding": "none", "attention": "window"}]
)
def test_disruption_reaches_spectrum_walks_and_windows_and_nothing_else(settings, monkeypatch):
    model = classifier(**settings)
    usual, shuffled = logits(model, None), logits(model, "shuffle")
    assert (shuffled - usual).abs().max() > 1e-4 and shuffled.equal(logits(model, "shuffle"))
    assert usual.equal(logits(model, None))
    monkeypatch.setattr(shape_probe, "disrupt", lambda graph, grade, seed: graph)
    assert_close(logits(model, "shuffle"), usual, atol=1e-5, rtol=0)


def test_a_model_that_reads_no_graph_is_untouched():
    model = classifier(encoding="rope")
    assert logits(model, "substitute").equal(logits(model, None))


@torch.no_grad()
def test_another_model_is_given_the_same_tokens():
    geometry = replace(GEOMETRY, pose="invariant", points=40, centres=[16, 8], neighbours=[6, 4])
    other = classifier(geometry, embedding=[[8, 8], [8, 8]])
    (part,) = ShapeProbe(classifier(attention="window", hops=1), SHAPES, other).attend(0)
    assert part.other[0].shape == part.layers[0].shape == (2, 24, 24)
    linked = part.graph.adjacency().toarray() + np.eye(24) > 0
    assert ((part.layers[0] > 0).numpy() == linked).all()  # hops are counted on the model's own graph


def test_large_graphs_have_their_queries_sampled():
    assert diagnosis.sample_queries(512, 0) is None
    rows = diagnosis.sample_queries(2048, 0)
    assert len(rows) == 128 and rows.diff().min() > 0 and rows.max() > 1900
