import numpy as np
import pytest
import torch

from pcloud import InputError
from pcloud.cloud import as_cloud

POINTS = np.arange(72.0).reshape(24, 3)
WIDE = np.hstack([POINTS, -POINTS])
RECORDS = np.rec.fromarrays([-POINTS[:, 0], *POINTS.T[::-1]], names="intensity,Z,Y,X")


@pytest.mark.parametrize(
    "values",
    [
        WIDE,
        WIDE[:, :4].tolist(),
        torch.tensor(WIDE, dtype=torch.bfloat16),
        POINTS.reshape(4, 6, 3),
        WIDE.reshape(4, 6, 6),
        RECORDS,
        RECORDS.reshape(4, 6),
    ],
)
def test_arrays_as_sensors_give_them(values):
    np.testing.assert_array_equal(as_cloud(values).points, POINTS)


@pytest.mark.parametrize("values", [WIDE, POINTS.astype(int).reshape(4, 6, 3), RECORDS])
def test_masked_rows_are_not_finite(values):
    masked = np.ma.array(values, copy=True)
    masked[(0,) * max(1, values.ndim - 1)] = np.ma.masked
    assert as_cloud(masked).finite.tolist() == [False] + [True] * 23


def test_a_data_frames_columns_are_found_by_name():
    frame = pytest.importorskip("pandas").DataFrame(RECORDS)
    np.testing.assert_array_equal(as_cloud(frame).points, POINTS)


def test_a_structured_array_keeps_its_other_fields():
    np.testing.assert_array_equal(as_cloud(RECORDS).fields["intensity"], -POINTS[:, 0])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (POINTS.T, r"not one of shape \(3, 24\)"),
        (POINTS[0], "shape"),
        (RECORDS[["X", "Y"]], "but have X, Y"),
        (np.ones((64, 48)), "shape"),
        (np.ones((3, 32, 32)), "shape"),
    ],
)
def test_what_is_no_cloud_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        as_cloud(values)
