"""The shipped airborne model, on a generated village that it has never seen."""

import json

import laspy
import numpy as np
import pyproj
import pytest

import pcloud
from pcloud.scenes.standard import are_standard

FOOT = 0.3048


@pytest.fixture(scope="module")
def model():
    return pcloud.load("airborne")


def village(slope=0.0, house=True):
    """80 x 80 m at two points a square metre, with one level roof, and each point's class."""
    random = np.random.default_rng(0)
    x, y = random.uniform(-40, 40, (2, 12_800))
    roof = (np.abs(x) < 6) & (np.abs(y) < 9) & house
    z = np.where(roof, 6 * slope + 6 - 0.4 * np.abs(x), slope * x + np.sin(y / 9)) + random.normal(
        0, 0.02, len(x)
    )
    return np.stack([x + 600_000, y + 800_000, z + 100], 1).round(2), np.where(roof, 6, 2)


def write(path, points, crs=None, **fields):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = np.full(3, 1e-4)
    header.offsets = points[-1].round()
    if crs:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    for name, values in fields.items():
        las[name] = values
    las.write(path)
    return pcloud.read(path)


@pytest.mark.parametrize("slope", [0.0, 0.6])
def test_it_finds_the_ground_and_the_house_on_any_slope(model, slope):
    points, truth = village(slope)
    labels = model.predict(points).labels
    assert np.mean(labels[truth == 2] == 2) > 0.99 and np.mean(labels[truth == 6] == 6) > 0.9


@pytest.mark.parametrize(("name", "noise"), [("airborne", 7), ("lidarhd", 1)])
def test_returns_under_the_ground_change_no_other_label(name, noise):
    model = pcloud.load(name)
    points, _ = village(0.3)
    under = points[:40] - np.pad(np.linspace(10, 40, 40)[:, None], ((0, 0), (2, 0)))
    labels = model.predict(np.vstack([points, under]), votes=1).labels
    np.testing.assert_array_equal(labels[:-40], model.predict(points, votes=1).labels)
    assert (labels[-40:] == noise).all()


def test_withheld_points_and_noise_are_no_evidence_and_kept_classes_stay(model):
    points, _ = village()
    cloud_of_dust = points[:600] + np.array([0, 0, 2.0])
    rows = np.arange(600 + len(points))
    classes = np.select([rows < 200, rows < 400, rows == 700], [7, 18, 9], 0)
    withheld = (rows >= 400) & (rows < 600)
    cloud = write("a.las", np.vstack([cloud_of_dust, points]), classification=classes, withheld=withheld)
    result = model.predict(cloud, keep=[9])
    expected = model.predict(write("b.las", points)).labels
    expected[100] = 9
    np.testing.assert_array_equal(result.labels, np.r_[[7] * 200, [18] * 200, [-1] * 200, expected])
    assert (result.skipped, result.set_aside) == (200, {"withheld": 200, "noise": 400})


@pytest.mark.parametrize(
    ("crs", "units", "scale"),
    [("EPSG:2992", [FOOT] * 3, None), ("EPSG:26910+8228", [1, 1, FOOT], None), ("EPSG:2992", [1] * 3, 1.0)],
)
def test_a_survey_in_feet_gets_the_scores_of_the_same_in_metres(model, crs, units, scale):
    points, _ = village(0.3)
    found = model.predict(write("feet.las", points / units, crs), scale=scale).scores
    assert np.mean(np.abs(found - model.predict(points).scores).max(1) < 0.02) > 0.995


def test_fine_tuning_on_one_tile_keeps_what_the_tile_lacks(command, model):
    points, truth = village(house=False)
    write("tile.laz", points, classification=truth)
    quick = ["--trainer.max_epochs=1", "--data.steps=3", "--data.crop=1500", "--json"]
    tuned = pcloud.load(
        json.loads(command("train", "--init=airborne", "--data.root=tile.laz", *quick).out)["model"]
    )
    assert (tuned.names, tuned.strata) == (model.names, model.strata)
    points, truth = village()
    assert np.mean(tuned.predict(points).labels[truth == 6] == 6) > 0.9


def test_ids_are_the_standards_unless_noise_has_another_use():
    assert are_standard({2: "ground", 7: "low noise", 64: "64"})
    assert not are_standard({2: "ground", 7: "car"}) and not are_standard({0: "floor", 1: "wall"})
