import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError, PointCloud
from pcloud.core.invariance.harness import check_invariance
from pcloud.core.model_file import ModelFile
from pcloud.nn.attention import ATTENTIONS
from pcloud.nn.encoding import ENCODINGS
from pcloud.shapes import PctSegmenter, predictor
from pcloud.shapes.datasets.generated import generate_parts
from pcloud.shapes.geometry import GeometrySettings, describe, patch, prepare
from pcloud.shapes.model.pct import PctSettings
from pcloud.shapes.predictor import Segmenter
from pcloud.shapes.scoring.invariance import observe
from tests.support import CUBE, blob, lattice

NAMES = {3: "a", 7: "b", 8: "c", 20: "d"}
CATEGORIES = {"Odd": [3, 7], "Even": [8, 20]}


def untrained(categories=CATEGORIES, pose="upright", **settings):
    geometry = GeometrySettings(points=200, pose=pose, signs="soft", centres=[16], neighbours=[8])
    network = PctSegmenter.of_parts(
        PctSettings(width=24, depth=1, **settings), geometry, [*NAMES], categories
    )
    return Segmenter(ModelFile(network, NAMES, {}, "y"), torch.device("cpu"))


def test_every_row_gets_one_of_its_categorys_own_ids_in_input_order():
    model, points = untrained(), blob(900)
    expected = model.predict(points, "even")
    assert set(expected.labels) <= {8, 20} and not expected.scores[:, :2].any()
    assert (expected.category, expected.inferred) == ("Even", False)
    np.testing.assert_allclose(expected.scores.sum(1), 1, atol=1e-5)

    holes = np.insert(points[::-1] * 1000 + [5e5, 6e6, 100], [0, 9], [[np.nan, 0, 0], [0, np.inf, 0]], axis=0)
    result = model.predict(holes, category="Even")
    assert result.skipped == 2 and np.flatnonzero(result.labels == -1).tolist() == [0, 10]
    np.testing.assert_allclose(np.delete(result.scores, [0, 10], 0)[::-1], expected.scores, atol=1e-4)


def test_prediction_is_the_function_that_was_trained_whatever_the_chunks(monkeypatch):
    model, points = untrained(), blob(150)
    prepared = prepare(PointCloud(points), model.geometry, "y")
    surface = describe([prepared.points], model.geometry).surface
    logits, _ = model.network(patch(surface, model.geometry), surface, torch.tensor([0]))
    monkeypatch.setattr(predictor, "CHUNK", 37)
    scores = model.predict(points, "Odd").scores[prepared.rows]
    np.testing.assert_allclose(scores, logits[0, :150].softmax(1).detach(), atol=3e-3)


@pytest.mark.parametrize("points", [blob(1), blob(2), blob(9), np.full((300, 3), 0.1), lattice(20, 20, 1)])
@pytest.mark.parametrize("pose", ["upright", "invariant"])
def test_tiny_and_flat_clouds_get_finite_scores(points, pose):
    scores = untrained(pose=pose).predict(points).scores
    assert scores.shape == (len(points), 4) and np.isfinite(scores).all()


def test_a_meshs_vertices_are_labelled(tmp_path):
    (tmp_path / "cube.off").write_text(CUBE)
    cube = pcloud.read(tmp_path / "cube.off")
    stray = PointCloud(np.vstack([cube.points, [1e30, 0, 0]]), faces=cube.faces)
    scores = untrained().predict(stray, "Odd").scores
    assert scores.shape == (9, 4) and np.isfinite(scores).all()


@pytest.mark.parametrize("attention", ATTENTIONS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_and_attention_reaches_every_weight(encoding, attention):
    model = untrained(encoding=encoding, attention=attention, concatenate=attention == "offset")
    clouds = [prepare(PointCloud(blob(200, seed)), model.geometry).points for seed in range(3)]
    surface = describe(clouds, model.geometry).surface
    parts, categories = model.network.train()(
        patch(surface, model.geometry), surface, torch.tensor([0, 1, 0])
    )
    (parts.softmax(2).square().sum() + categories.square().sum()).backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in model.network.parameters())


def test_wrong_categories_are_refused():
    with pytest.raises(InputError, match="'Prime'; choose one of Odd, Even"):
        untrained().predict(blob(9), "Prime")
    with pytest.raises(InputError, match="no categories"):
        untrained({}).predict(blob(9), "Odd")
    result = untrained({}).predict(blob(9))
    assert (result.category, result.inferred) == (None, False)


def test_the_model_file_keeps_ids_categories_and_the_up_axis(tmp_path):
    model = untrained()
    ModelFile(model.network, NAMES, {}, "y").save(tmp_path / "model.safetensors")
    loaded = pcloud.load(tmp_path)
    assert (loaded.names, loaded.categories, loaded.up) == (NAMES, CATEGORIES, "y")
    expected = model.predict(blob(300), "Odd", up="y").scores
    np.testing.assert_allclose(loaded.predict(blob(300), "Odd").scores, expected, atol=5e-3)


@pytest.mark.parametrize("pose", ["upright", "invariant"])
def test_the_harness_passes_the_invariant_segmenter_alone(pose):
    model, clouds = untrained(pose=pose, relations=True), [blob(count, count) for count in (150, 400)]
    assert check_invariance(observe(model), clouds).passed == (pose == "invariant")
    assert check_invariance(model.predict, clouds).passed == (pose == "invariant")
    assert check_invariance(model.predict, clouds, transforms=["shuffle", "translation"]).passed


def test_a_trained_one_infers_the_category_and_finds_the_parts(segmenter_run):
    model, shapes = pcloud.load(segmenter_run), generate_parts("test")
    results = [model.predict(points) for points in shapes.sources[:30]]
    assert all(result.inferred for result in results)
    pairs = list(zip(results, shapes.labels, shapes.parts, strict=False))
    assert np.mean([result.category == shapes.classes[label] for result, label, _ in pairs]) > 0.6
    assert np.mean([np.mean(result.labels == parts) for result, _, parts in pairs]) > 0.5
