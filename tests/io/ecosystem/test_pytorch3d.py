from dataclasses import replace

import numpy as np
import pytest
import torch

from pcloud import InputError, PointCloud, from_pytorch3d, to_pytorch3d
from tests.support import blob

structures = pytest.importorskip("pytorch3d.structures", reason="needs PyTorch3D; run make test-pytorch3d")

MAP = np.array([5e5, 6e6, 100])


@pytest.mark.parametrize("fields", [(), ("label", "intensity", "seen")])
@pytest.mark.parametrize("colored", [False, True])
def test_clouds_of_different_sizes_make_the_round_trip(cloud, assert_same, fields, colored):
    kept = {name: cloud.fields[name] for name in fields}
    large = replace(cloud, colors=cloud.colors if colored else None, fields=kept)
    first = {name: values[:2] for name, values in kept.items()}
    small = PointCloud(blob(2, 1), cloud.colors[:2] if colored else None, cloud.normals[:2], fields=first)
    batch = to_pytorch3d([large, small], fields=fields)
    assert batch.num_points_per_cloud().tolist() == [7, 2] and batch.points_padded().dtype == torch.float32
    for found, expected in zip(from_pytorch3d(batch, fields=fields), [large, small], strict=True):
        assert_same(found, expected, 1e-6)


def test_map_coordinates_and_clock_times_are_never_blurred(cloud, assert_same):
    cloud = replace(cloud, points=cloud.points + MAP, fields={"time": cloud.fields["time"]})
    with pytest.raises(InputError, match="float32 would change the points"):
        to_pytorch3d(cloud)
    with pytest.raises(InputError, match="float32 would change the field 'time'"):
        to_pytorch3d(cloud, origin=MAP, fields=["time"])
    (shifted,) = from_pytorch3d(to_pytorch3d(cloud, origin=MAP), origin=MAP)
    assert_same(shifted, replace(cloud, fields={}), 1e-6)
    (exact,) = from_pytorch3d(to_pytorch3d(cloud, fields=["time"], dtype=torch.float64), fields=["time"])
    assert_same(exact, cloud)


@pytest.mark.parametrize("columns", [3, 8])
def test_features_that_are_not_colours_become_a_field(columns):
    points, features = torch.rand(2, 5, 3, requires_grad=True), torch.randn(2, 5, columns)
    clouds = from_pytorch3d(structures.Pointclouds(points, features=features))
    assert clouds[1].colors is None and clouds[1].normals is None
    np.testing.assert_array_equal(clouds[1].fields["features"], features[1])
    np.testing.assert_array_equal(clouds[1].points, points[1].detach())


def test_pytorch3d_can_work_on_the_result(cloud):
    before = cloud.points.copy()
    batch = to_pytorch3d(cloud, dtype=torch.float64).offset_(torch.ones(3, dtype=torch.float64))
    np.testing.assert_allclose(batch.get_bounding_boxes()[0, :, 0], before.min(axis=0) + 1, rtol=1e-6)
    np.testing.assert_array_equal(cloud.points, before)
    assert from_pytorch3d(to_pytorch3d([])) == []


def test_what_cannot_be_kept_is_named(cloud):
    with pytest.warns(UserWarning, match="left out colors, normals: only some"):
        assert to_pytorch3d([cloud, PointCloud(blob(3))]).features_list() is None
    for name, message in {"code": "one number per point", "age": "no field 'age'"}.items():
        with pytest.raises(InputError, match=message):
            to_pytorch3d(cloud, fields=[name])
    with pytest.raises(InputError, match="names 4 columns, but the features have 3"):
        from_pytorch3d(to_pytorch3d(cloud), fields=list("abcd"))
    with pytest.raises(InputError, match="takes PyTorch3D's Pointclouds"):
        from_pytorch3d(cloud)
