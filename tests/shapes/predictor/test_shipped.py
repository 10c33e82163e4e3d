"""The shipped models, as a user meets them."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError
from pcloud.core.datasets.source import Source
from pcloud.core.loading import SHIPPED, shipped_names
from pcloud.shapes.datasets.generated import generate_parts
from pcloud.shapes.scoring.classification import score
from pcloud.shapes.scoring.segmentation import score_parts
from tests.support import blob, lattice, moved_and_shuffled

NAMES = ["modelnet40", "modelnet40-invariant", "modelnet40-scan"]
RING = np.exp(2j * np.pi * np.arange(24) / 24)


@pytest.fixture(scope="module", params=NAMES)
def model(request):
    return pcloud.load(request.param)


def test_each_has_a_card_a_notice_and_a_small_file():
    assert shipped_names() == [
        "airborne",
        "cube",
        "dough",
        "lidarhd",
        *NAMES,
        "pusht",
        "rope",
        "sand",
        "semantickitti",
        "shapenetpart",
        "shapenetpart-invariant",
        "shapenetpart-scan",
        "tabletop",
        "tabletop-visual",
    ]
    for name, path in SHIPPED.items():
        assert path.stat().st_size < 4e6
        assert f"pcloud train --config {name} " in path.with_suffix(".md").read_text()
        assert name in (path.parents[3] / "NOTICE").read_text()


def test_a_result_has_an_id_probabilities_and_names(model):
    result = model.predict(blob(1024))
    assert result.scores.shape == (40,) and result.scores.sum() == pytest.approx(1, abs=1e-5)
    assert type(result.labels) is int and result.labels == result.scores.argmax()
    assert result.names[0] == "airplane" and result.top(1)[0][0] == result.name


def test_place_unit_order_type_and_nan_rows_do_not_matter(model):
    points = blob(1500)
    expected = model.predict(points).scores
    holes = np.insert(points, [0, 700], [[np.nan, 0, 0], [1, np.inf, 2]], axis=0)
    for same in (
        points + np.array([5e5, 6e6, 100]),
        points * 1000,
        points[::-1],
        torch.tensor(points),
        holes,
    ):
        np.testing.assert_allclose(model.predict(same).scores, expected, atol=1e-4)
    assert model.predict(holes).skipped == 2
    y_up = points[:, [0, 2, 1]] * [1, 1, -1]
    np.testing.assert_allclose(model.predict(y_up, up="y").scores, expected, atol=1e-4)


@pytest.mark.parametrize("points", [blob(1), blob(2), blob(9), np.full((2000, 3), 0.1), lattice(30, 30, 1)])
def test_tiny_and_flat_clouds_get_finite_scores(model, points):
    assert np.isfinite(model.predict(points).scores).all()


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.full((5, 3), np.nan), "none of the 5 points"),
        (np.zeros((0, 3)), "none of the 0 points"),
        (np.zeros((5, 2)), r"\(N, 3\)"),
        ([[1, 2, 3], [1, 2]], "differ in length"),
        ("chair.off", "real numbers"),
    ],
)
def test_bad_arrays_are_refused(model, points, message):
    with pytest.raises(InputError, match=message):
        model.predict(points)


@pytest.mark.parametrize(
    "points",
    [
        blob(1024),
        blob(9),
        np.unique(np.round(blob(1500) * 3), axis=0),
        lattice(8, 8, 8),
        lattice(12, 12, 12),
        lattice(20, 13, 1),
        lattice(12, 12, 12)[lattice(12, 12, 12).sum(1) < 12],
        np.array([[point.real, point.imag, 0.2 * level] for point in RING for level in range(15)]),
    ],
    ids=["blob", "tiny", "voxels", "cube", "thinned cube", "rectangle", "tetrahedron", "cylinder"],
)
def test_the_invariant_model_ignores_pose_scale_and_order_even_with_ties_and_symmetry(points):
    model = pcloud.load("modelnet40-invariant")
    expected = model.predict(points).scores
    for seed in range(4):
        moved = np.float32(moved_and_shuffled(points, seed)[0] * 7.3**seed)
        np.testing.assert_allclose(model.predict(moved).scores, expected, atol=1e-4)


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_a_missing_device_is_refused(device):
    with pytest.raises(InputError, match=f"the device {device}"):
        pcloud.load("modelnet40", device=device)


def test_prediction_does_not_import_lightning():
    script = (
        "import sys, numpy, pcloud; pcloud.load('modelnet40').predict(numpy.eye(3));"
        "sys.exit('lightning' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_real_meshes_are_recognised(real_data):
    meshes = sorted((real_data / "modelnet_off").glob("*.off"))
    assert [pcloud.load("modelnet40").predict(pcloud.read(mesh)).name for mesh in meshes] == ["bathtub"] * 2


def test_the_weights_still_fit_the_preprocessing(model, real_data):
    shapes = Source("modelnet40", str(real_data / "modelnet40")).open("train").select(np.arange(200))
    assert score(model, shapes, rotated=model.geometry.pose == "invariant").summary()["accuracy"] > 0.93


def test_the_segmenter_finds_a_generated_chairs_parts():
    shapes = generate_parts("test")
    result = pcloud.load("shapenetpart").predict(shapes.sources[0][:, [1, 0, 2]] * [-1, 1, 1], up="z")
    assert (result.category, result.inferred) == ("Chair", True)
    said = [result.names[label] for label in result.labels]
    assert np.mean(np.array(said) == [shapes.scheme.names[label] for label in shapes.parts[0]]) > 0.85


def test_the_segmenter_on_real_shapes(real_data):
    model = pcloud.load("shapenetpart")
    shapes = Source("shapenetpart", str(real_data / "shapenetpart")).open("train").select(np.arange(100))
    assert score_parts(model, shapes).summary()["instance_miou"] > 0.84
    for path in (real_data / "shapenetpart_txt").rglob("*.txt"):
        assert np.mean(model.predict(pcloud.read(path), "Skateboard").labels == 45) > 0.8
