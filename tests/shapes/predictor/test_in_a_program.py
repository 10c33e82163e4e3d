"""Strays, batches, embeddings and unfamiliar shapes."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError
from pcloud.core import Source
from pcloud.shapes import predictor
from pcloud.shapes.datasets.generated import generate
from pcloud.shapes.model.familiarity import Familiarity
from tests.support import CUBE

SHAPES = generate("test")
CHAIR = np.float64(SHAPES.sources[1])
STORED = Path(__file__).parents[2] / "stored" / "classifier-1.safetensors"
SPOILED = np.vstack([[[40, 0, 0], [np.nan] * 3], np.zeros((400, 3)), CHAIR])


@pytest.mark.parametrize("name", ["modelnet40", "modelnet40-invariant", "modelnet40-scan", STORED])
def test_strays_never_decide(name):
    model = pcloud.load(name)
    result = model.predict(SPOILED)
    np.testing.assert_allclose(result.scores, model.predict(CHAIR).scores, atol=1e-5)
    assert (result.skipped, result.set_aside) == (402, {"not_finite": 1, "no_returns": 400, "strays": 1})


def test_a_segmenter_gives_them_no_label():
    model = pcloud.load("shapenetpart")
    result = model.predict(SPOILED, up="z")
    assert result.labels.tolist() == [-1] * 402 + model.predict(CHAIR, up="z").labels.tolist()
    assert result.skipped == 402 and not result.scores[:402].any()


def test_a_meshs_far_speck_does_not_decide():
    Path("cube.off").write_text(CUBE)
    cube = pcloud.read("cube.off")
    points = np.vstack([cube.points, np.eye(3) * 0.15 + 50])
    specked = pcloud.PointCloud(points, faces=np.vstack([cube.faces, [8, 9, 10]]))
    alike = pcloud.load("modelnet40").embed([cube, specked])
    assert alike[0] @ alike[1] > 0.9


@pytest.mark.parametrize("name", ["modelnet40", "modelnet40-scan", "shapenetpart-invariant"])
def test_each_of_many_gets_the_answer_that_it_gets_alone(name, monkeypatch):
    monkeypatch.setattr(predictor, "BATCH", 3)
    monkeypatch.setattr(predictor, "ENCODED", 2)
    model = pcloud.load(name)
    clouds = [CHAIR, SPOILED, CHAIR[:5], np.vstack(SHAPES.sources[:3]), CHAIR.reshape(16, 32, 3)]
    for cloud, together in zip(clouds, model.predict_many(iter(clouds), up="y"), strict=True):
        alone = model.predict(cloud, up="y")
        np.testing.assert_allclose(together.scores, alone.scores, atol=1e-5)
        assert np.array_equal(together.labels, alone.labels) and together.set_aside == alone.set_aside
    assert model.predict_many([]) == [] and model.embed([]).shape == (0, model.embed([CHAIR]).shape[1])
    with pytest.raises(InputError, match="cloud 1: none of the 2 points"):
        model.predict_many([CHAIR, np.full((2, 3), np.nan)])
    for one in (CHAIR, np.rec.fromarrays(CHAIR.T, names="x,y,z")):
        with pytest.raises(InputError, match="put it in a list"):
            model.embed(one)


def test_a_category_for_all_or_for_each():
    model = pcloud.load("shapenetpart")
    assert [own.category for own in model.predict_many([CHAIR] * 2, "lamp")] == ["Lamp"] * 2
    results = model.predict_many([CHAIR] * 2, ["Table", None], up="z")
    assert [(own.category == "Table", own.inferred) for own in results] == [(True, False), (False, True)]
    with pytest.raises(InputError, match="2 clouds and 1 categories"):
        model.predict_many([CHAIR] * 2, ["Table"])


def test_the_nearest_embedding_is_of_the_same_class():
    vectors, labels = pcloud.load("modelnet40-scan").embed(SHAPES.sources[:48]), SHAPES.labels[:48]
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert np.mean(labels[(vectors @ vectors.T - 2 * np.eye(48)).argmax(1)] == labels) > 0.8


@pytest.mark.parametrize("name", ["modelnet40", "modelnet40-invariant", "modelnet40-scan"])
def test_noise_is_unfamiliar(name):
    random = np.random.default_rng(5)
    clouds = [draw(size=(count, 3)) for draw in (random.normal, random.uniform) for count in (1024, 3000)]
    assert all(0.5 < result.unfamiliar <= 1 for result in pcloud.load(name).predict_many(clouds))


def test_other_kinds_of_object_are_less_familiar(real_data):
    known, others = (
        Source(name, str(real_data / name)).open("train") for name in ("modelnet40", "shapenetpart")
    )
    pistols = others.select(np.flatnonzero(others.labels == others.classes.index("Pistol"))[:20])
    model = pcloud.load("modelnet40-scan")
    usual = [result.unfamiliar for result in model.predict_many(known.sources[:40])]
    strange = [result.unfamiliar for result in model.predict_many(pistols.sources, up="y")]
    assert np.median(usual) < 0.2 and np.median(strange) > 0.5


def test_a_run_learns_what_is_familiar_and_an_older_file_uses_its_probability(tiny_run):
    model = pcloud.load(tiny_run)
    flagged = np.mean([result.unfamiliar > 0.5 for result in model.predict_many(SHAPES.sources[:64])])
    assert model.network.familiarity is not None and flagged < 0.3
    result = pcloud.load(STORED).predict(CHAIR)
    assert result.unfamiliar == pytest.approx(1 - result.scores.max())


def test_a_few_held_out_shapes_do_not_make_usual_ones_unfamiliar():
    flagged = []
    for _ in range(40):
        usual = torch.randn(600, 8) * torch.randn(600, 1).mul(0.4).exp()
        familiarity = Familiarity(1, 8)
        familiarity.fit(usual[:96], torch.zeros(96, dtype=torch.long), usual[96:100], [usual + 99] * 2)
        flagged.append((familiarity(usual[100:]) > 0.5).float().mean())
    assert np.mean(flagged) < 0.08


def test_the_command_batches_a_folder_and_says_what_it_doubts(command, monkeypatch):
    Path("scans").mkdir()
    for name, points in {
        "a": SPOILED,
        "b": np.random.default_rng(0).normal(size=(1024, 3)),
        "c": CHAIR,
    }.items():
        np.save(f"scans/{name}.npy", points)
    monkeypatch.setattr(predictor.Classifier, "predict", None)
    printed = command("predict", "modelnet40-scan", "scans", "--json", "--device=cpu")
    spoiled, noise, clean = json.loads(printed.out)["results"]
    assert spoiled["name"] == clean["name"] and noise["unfamiliar"] > 0.5
    assert "a.npy: skipped 402 of 914 points: 1 not finite, 400 repeated at (0, 0, 0), 1 stray" in printed.err
    assert "b.npy: it is unlike anything" in printed.err


@pytest.mark.parametrize("words", ["predict modelnet40 a.npy", "eval score modelnet40", "plan tabletop"])
def test_each_command_takes_a_device(command, words):
    assert "the device cuda:99 cannot be used" in command(*words.split(), "--device=cuda:99", status=2).err
