import numpy as np
import pytest

from pcloud.scenes.scoring.ground import (
    building_iou,
    false_ground,
    ground_missed,
    invented_buildings,
    total_error,
)


def test_the_measures_leave_out_water_noise_and_bridges():
    truth = np.array([2, 2, 2, 2, 6, 6, 1, 5, 9, 17, 7])
    labels = np.array([2, 2, 2, -1, 6, 2, 6, 5, 2, 6, 6])
    assert ground_missed(truth, labels) == 1 / 4
    assert total_error(truth, labels) == 2 / 8
    assert building_iou(truth, labels) == 1 / 3
    assert np.isnan(invented_buildings(truth, labels))
    truth[truth == 6] = 5
    assert invented_buildings(truth, labels) == 2 / 8
    assert np.isnan(building_iou(truth, labels))


def test_false_ground_goes_by_height_over_a_slope():
    corners = [[0, 0, 0], [10, 0, 7], [0, 10, 0], [10, 10, 7]]
    others = [[5, 5, 4.4], [5, 5, 4.6], [5, 5, 2.4], [11, 10, 7.5], [11, 10, 20], [5, 5, 20], [5, 5, 20]]
    points = np.array(corners + others) + np.array([6e5, 6e6, 100])
    truth = np.array([2, 2, 2, 2, 1, 1, 1, 1, 6, 17, 5])
    assert false_ground(points, truth, np.array([2] * 10 + [5])) == 3 / 9


@pytest.mark.parametrize(("truth", "expected"), [([1, 1, 1], np.nan), ([2, 1, 1], 1 / 3), ([2, 2, 1], 1 / 3)])
def test_ground_that_has_no_triangle(truth, expected):
    points = np.array([[0.0, 0, 0], [1, 0, 0], [2, 0, 5]])
    np.testing.assert_equal(false_ground(points, np.array(truth), np.full(3, 2)), expected)
