import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest

import pcloud
from pcloud import InputError, PointCloud
from pcloud.io import write
from tests.io.files import read, survey

LABELS = {"label": np.arange(50) % 4 - 1, "confidence": np.linspace(0, 1, 50, dtype=np.float32)}


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 7)])
def test_labels_join_an_otherwise_unchanged_file(tmp_path, suffix, version, point_format):
    cloud = pcloud.read(survey(tmp_path / "in.laz", version, point_format))
    assert cloud.colors[-1, 0] == np.float32(245 / 255) and np.allclose(cloud.fields["depth"], range(50))
    write(tmp_path / f"out{suffix}", replace(cloud, fields=cloud.fields | LABELS))

    before, after = laspy.read(tmp_path / "in.laz"), laspy.read(tmp_path / f"out{suffix}")
    assert after.header.are_points_compressed == (suffix == ".laz")
    assert all(
        np.array_equal(after.points.array[name], before.points.array[name])
        for name in before.points.array.dtype.names
    )
    for name in ("version", "scales", "offsets", "system_identifier", "creation_date", "mins", "maxs"):
        assert np.array_equal(getattr(after.header, name), getattr(before.header, name)), name
    assert after.header.vlrs.get("WktCoordinateSystemVlr")[0].string == 'PROJCS["made up"]'
    assert [record.record_data for record in after.evlrs or ()] == [b"kept" * 30] * (version == "1.4")
    assert after.point_format.dimension_by_name("depth").description == "below water"
    assert all(np.array_equal(after[name], values) for name, values in LABELS.items())
    assert "label" not in cloud.las.header.point_format.dimension_names


def test_a_changed_cloud_still_comes_back(tmp_path):
    cloud = pcloud.read(survey(tmp_path / "in.las", "1.1", 1))
    fields = {"classification": LABELS["label"], "depth": LABELS["confidence"]}
    changed = replace(cloud, points=cloud.points * 7 + 1e-4, colors=np.full((50, 3), 0.2), fields=fields)
    write(tmp_path / "out.las", changed)
    back = pcloud.read(tmp_path / "out.las")
    np.testing.assert_allclose(back.points, changed.points, 0, 1e-5)
    assert np.allclose(back.colors, 0.2) and "tilt" not in back.fields
    assert all(np.array_equal(back.fields[name], values) for name, values in fields.items())


def test_losing_the_coordinate_system_is_announced(tmp_path):
    with pytest.warns(UserWarning, match="coordinate system"):
        write(tmp_path / "out.ply", pcloud.read(survey(tmp_path / "in.las")))


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_damage_is_refused(tmp_path, name):
    content = survey(tmp_path / name).read_bytes()
    for place, number in [
        (247, struct.pack("<Q", 10**9)),
        (247, struct.pack("<Q", 500)),
        (100, b"\xff" * 4),
    ]:
        with pytest.raises(InputError, match=r"cut short|memory"):
            read(tmp_path, content[:place] + number + content[place + len(number) :], name)
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, content[:-10], name)


def test_points_that_are_not_finite_are_refused(tmp_path):
    with pytest.raises(InputError, match="1 points that are not finite"):
        write(tmp_path / "a.las", PointCloud([[0, 0, 0], [np.nan, 0, 0]]))
