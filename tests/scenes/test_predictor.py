"""The shipped scene segmenters, as a user meets them."""

import numpy as np
import pytest

import pcloud
from pcloud import InputError, PointCloud
from pcloud.core.datasets.source import Source
from pcloud.scenes.datasets.generated import generate_scene
from pcloud.scenes.geometry.strata import Strata
from pcloud.scenes.scoring.iou import score_scenes
from tests.support import blob, lattice


@pytest.fixture(scope="module", params=["airborne", "lidarhd", "semantickitti"])
def model(request):
    return pcloud.load(request.param)


def test_place_order_unit_up_axis_nan_rows_and_classification_do_not_matter(model):
    cloud, truth = generate_scene(0)
    points, fields = cloud.points.round(2), cloud.fields  # round, as in a LAS file
    expected = model.predict(PointCloud(points, fields=fields))
    assert set(expected.labels) <= set(model.names)
    np.testing.assert_allclose(expected.scores.sum(1), 1, atol=1e-5)

    rows = np.random.default_rng(0).permutation(len(points))
    moved = (points[rows] + np.array([5e5, 6e6, 100]))[:, [0, 2, 1]] * [1000, 1000, -1000]
    fields = {"intensity": fields["intensity"][rows] * 255, "classification": truth[rows]}
    fields = {name: np.insert(values, 7, 0) for name, values in fields.items()}
    found = model.predict(PointCloud(np.insert(moved, 7, np.nan, 0), fields=fields), up="y", scale=0.001)
    assert (found.labels[7], found.skipped) == (-1, 1)
    np.testing.assert_array_equal(np.delete(found.labels, 7), expected.labels[rows])


@pytest.mark.parametrize(
    "points",
    [
        blob(1),
        blob(2),
        np.ones((500, 3)),
        lattice(30, 30, 1),
        lattice(1, 1, 50),
        [[0, 0, 0], [1e30, 0, 1e300]],
    ],
)
def test_tiny_flat_and_wild_clouds_get_finite_scores(model, points):
    assert np.isfinite(model.predict(points).scores).all()


def test_tiles_give_nearly_the_labels_of_one_pass_and_report_progress():
    model, reported = pcloud.load("lidarhd"), []
    parts = [generate_scene(seed)[0].points for seed in range(4)]
    points = np.vstack([part + np.array([60 * place, 0, 0]) for place, part in enumerate(parts)])

    def track(steps, title):
        yield from steps
        reported.append(len(steps))

    whole, tiled = (model.predict(points, memory=memory, votes=1, track=track) for memory in (4, 0.001))
    assert reported[0] == 1 and reported[1] > 2
    assert np.mean(whole.labels == tiled.labels) > 0.95


def test_strata_follow_the_height_over_a_sloping_ground():
    ground = lattice(20, 20, 1) @ [[1, 0, 0.3], [0, 1, 0], [0, 0, 1]]
    above = [[10, 10, 3 + height] for height in (0.2, 1.0, 4.0, 1.0)] + [[90, 0, 0]]
    scores = np.vstack([[[1.0, 0, 0, 0, 0]] * 400, [[0, 0.2, 0.2, 0.5, 0.1]] * 5])
    scores[403] = [0, 0.1, 0.1, 0.1, 0.7]  # a building
    Strata(2, [3, 4, 5], [0.5, 1.5]).apply(np.vstack([ground, above]), scores, [2, 3, 4, 5, 6])
    assert (2 + scores[400:].argmax(1)).tolist() == [3, 4, 5, 6, 5]
    np.testing.assert_allclose(scores.sum(1), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"memory": 0}, "above zero"), ({"votes": 0}, "at least 1"), ({"scale": -1}, "0.001 for millimetres")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        pcloud.load("lidarhd").predict(blob(9), **options)


@pytest.mark.parametrize(
    ("name", "data", "least"),
    [("airborne", "lidarhd", 0.88), ("lidarhd", "lidarhd", 0.93), ("semantickitti", "semantickitti", 0.93)],
)
def test_the_weights_still_fit_the_preprocessing(name, data, least, real_data):
    scenes = Source(data, str(real_data / data)).open()
    trained = scenes.divide(0.15, 0.0, {}).train[:1]
    assert score_scenes(pcloud.load(name), scenes, trained, votes=1).summary()["accuracy"] > least
