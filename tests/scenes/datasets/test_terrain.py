import numpy as np
import pytest

from pcloud import InputError
from pcloud.scenes.datasets.crops import Labelled
from pcloud.scenes.datasets.relief import hills, parcels, pit
from pcloud.scenes.datasets.structures import erect_buildings
from pcloud.scenes.datasets.terrain import TerrainAugmentation
from pcloud.scenes.geometry import ScenePoints
from pcloud.scenes.standard import ASPRS
from tests.support import lattice

NAMES = {label: ASPRS[label] for label in (2, 6, 7, 17, 18, 5)}
GROUND, BUILDING, LOW, BRIDGE, HIGH, TREE = range(6)
NOTHING = {"relief": 0, "broken": 0, "noise": 0, "outliers": 0}


def varied(seed, house=False, **settings):
    """A level field of 80 x 80 m, perhaps with a flat roof at 6 m, under some of the effects alone."""
    points = lattice(80, 80, 1) - np.array([40.0, 40, 0])
    roof = (np.abs(points[:, :2]).max(1) < 5) & house
    points[roof, 2] = 6
    crop = Labelled(ScenePoints(points, np.tile(np.float32([1, 0, 0]), (len(points), 1))), roof.astype(int))
    return TerrainAugmentation(**NOTHING | settings)(crop, NAMES, ["returns"], np.random.default_rng(seed))


def test_slopes_reach_the_limit_and_keep_to_it():
    places = lattice(30, 30, 1)[:, :2].astype(float)
    slopes = []
    for seed in range(200):
        heights = hills(places, 35, (1e-3, 1e-3), np.random.default_rng(seed))
        gradient = np.linalg.lstsq(np.c_[places, np.ones(900)], heights)[0][:2]
        slopes.append(np.degrees(np.arctan(np.hypot(*gradient))))
    assert 33 < max(slopes) <= 35.01 and min(slopes) < 1


@pytest.mark.parametrize("seed", range(6))
def test_roofs_stay_level_and_above_the_hillside(seed):
    crop = varied(seed, house=True, relief=1)
    points = crop.scene.points
    roof = points[crop.labels == BUILDING, 2]
    around = points[(crop.labels == GROUND) & (np.abs(points[:, :2]).max(1) == 5), 2]
    assert np.ptp(points[crop.labels == GROUND, 2]) > 0.2
    assert len(np.unique(roof)) <= 4 and np.median(roof) > around.max()  # a house may lie in four blocks


def test_a_step_is_of_the_height_asked_for():
    rises = [np.ptp(varied(seed, broken=1, steps=(3, 3)).scene.points[:, 2]) for seed in range(30)]
    assert np.isclose(rises, 3).sum() >= 2


@pytest.mark.parametrize("seed", range(4))
def test_most_plots_of_a_hillside_town_are_level_and_a_pit_is_as_deep_as_asked(seed):
    places = lattice(200, 200, 1)[:, :2].astype(float)
    heights = parcels(places, (4, 4), np.random.default_rng(seed)).reshape(200, 200)
    assert 0.4 < np.mean(np.abs(np.diff(heights)) < 1e-9) < 0.95 and np.ptp(heights) > 10
    depths = pit(places, (4, 4), np.random.default_rng(seed))
    assert (depths.min(), depths.max()) == (-4, 0)


def test_flight_strips_disagree_by_up_to_twice_the_noise():
    shifts = []
    for seed in range(60):
        z = varied(seed, noise=0.2).scene.points[:, 2]
        shifts.append(abs(z.mean()))
    assert 0.1 < max(shifts) < 0.4 and np.median(shifts) < 0.01


def test_no_building_is_generated_where_its_roof_would_meet_the_hillside():
    points = lattice(80, 80, 1) - np.array([40.0, 40, 0])
    points[:, 2] = 0.5 * points[:, 0]
    slope = Labelled(ScenePoints(points, np.zeros((len(points), 0), np.float32)), np.zeros(len(points), int))
    towns = [erect_buildings(slope, GROUND, BUILDING, None, np.random.default_rng(seed)) for seed in range(6)]
    x, _, z = np.concatenate([town.scene.points[town.labels == BUILDING] for town in towns]).T
    assert np.quantile(z - 0.5 * x, 0.01) > 1


def test_outliers_are_labelled_as_noise_of_their_side():
    crops = [varied(seed, outliers=1) for seed in range(20)]
    z = np.concatenate([crop.scene.points[:, 2] for crop in crops])
    labels = np.concatenate([crop.labels for crop in crops])
    assert z[labels == LOW].max() < -1 and z[labels == HIGH].min() >= 60 and not z[labels == GROUND].any()


@pytest.mark.parametrize("seed", range(4))
def test_generated_roofs_hide_the_ground_and_stand_over_it(seed):
    crop = varied(seed, buildings=1)
    points = crop.scene.points
    assert len(np.unique(points[:, :2], axis=0)) == len(points) > 6300
    assert np.median(points[crop.labels == BUILDING, 2]) > 2 and not points[crop.labels == GROUND, 2].any()


@pytest.mark.parametrize("seed", range(4))
def test_a_generated_deck_spans_lower_ground(seed):
    crop = varied(seed, bridges=1)
    z = crop.scene.points[:, 2]
    assert z[crop.labels == BRIDGE].min() > z[crop.labels == GROUND].min() + 2.9


@pytest.mark.parametrize("seed", range(4))
def test_generated_crowns_stand_over_the_ground_and_hide_most_of_it(seed):
    crop = varied(seed, trees=1)
    z = crop.scene.points[:, 2]
    crowns = np.sum(crop.labels == TREE)
    assert z[crop.labels == TREE].min() > 1 and not z[crop.labels == GROUND].any()
    assert crowns > 20 and np.sum(crop.labels == GROUND) < 6400 - 0.4 * crowns


@pytest.mark.parametrize("wrong", [{"share": 2}, {"density": (5, 1)}, {"waves": (0, 1)}, {"slope": 90}])
def test_a_setting_out_of_range_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        TerrainAugmentation(**wrong)
