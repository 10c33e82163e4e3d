import numpy as np
import pytest

from pcloud import InputError
from pcloud.scenes.geometry.strata import Strata
from pcloud.scenes.geometry.terraces import terraces


def field(density=1.0):
    return np.random.default_rng(0).uniform(-50, 50, (2, int(10_000 * density)))


def placed(x, y, z):
    return np.stack([x, y, z], 1)


@pytest.mark.parametrize("density", [0.2, 1, 10])
def test_a_cliff_top_joins_the_ground_and_a_house_on_it_does_not(density):
    x, y = field(density)
    house = (np.abs(x - 30) < 6) & (np.abs(y) < 8)
    top = (x > 0) & (x < 15)
    found = terraces(placed(x, y, 12.0 * (x > 0) + 3 * house), top | house)
    assert found[top].mean() > 0.97 and not found[~top].any()


def test_a_roof_stays_if_a_patch_of_it_was_taken_for_ground():
    x, y = field()
    hall = np.maximum(np.abs(x), np.abs(y)) < 30
    patch = (np.abs(x) < 4) & (np.abs(y) < 25)
    assert not terraces(placed(x, y, 8.0 * hall), hall & ~patch).any()


def test_a_roof_stays_if_only_a_ramp_leads_to_it():
    x, y = field()
    deck = np.maximum(np.abs(x), np.abs(y)) < 20
    ramp = (np.abs(y) < 2) * (1 - (x - 20) / 30).clip(0, 1) * (x > 0)
    assert not terraces(placed(x, y, 3 * np.maximum(deck, ramp)), deck).any()


@pytest.mark.parametrize("roofs", [[], [True], [True, False], [False, False]])
def test_a_handful_of_points_is_left_alone(roofs):
    points = np.arange(len(roofs))[:, None] * np.array([0.0, 0, 5])
    assert terraces(points, np.array(roofs, bool)).tolist() == [False] * len(roofs)


def test_strata_give_a_terrace_to_the_ground_and_measure_its_plants_from_there():
    x, y = field()
    top = (x > 0) & (x < 15)
    points = np.vstack([placed(x, y, 12.0 * (x > 0)), [3, 0, 12.4]])
    scores = np.float32([[0.7, 0, 0, 0.3], [0.3, 0, 0, 0.7], [0, 0, 1, 0]])[np.r_[top, 2]]
    Strata(2, [3, 5], [1.0], triangulate=True, building=6).apply(points, scores, [2, 3, 5, 6])
    assert np.mean(scores[:-1, 0][top] == 1) > 0.97 and scores[-1].tolist() == [0, 1, 0, 0]


def test_buildings_must_be_a_class_of_the_model():
    with pytest.raises(InputError, match=r"not \[2, 3, 6\]"):
        Strata(2, [3], [], building=6).check([2, 3])
