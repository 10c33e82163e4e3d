from dataclasses import replace

import numpy as np
import pytest

from pcloud import InputError, PointCloud, from_open3d, to_open3d

open3d = pytest.importorskip("open3d", reason="needs Open3D; run make test-open3d", exc_type=ImportError)

both_kinds = pytest.mark.parametrize("tensor", [False, True])


@both_kinds
@pytest.mark.parametrize("faces", [None, np.array([[0, 1, 2], [6, 5, 4]], np.uint8)])
def test_a_round_trip_is_exact_at_map_coordinates(cloud, assert_same, tensor, faces):
    cloud = replace(cloud, points=cloud.points + np.array([5e5, 6e6, 100]), faces=faces)
    cloud.points[3] = np.nan
    cloud.points.flags.writeable = False
    geometry = to_open3d(cloud, tensor=tensor)
    kinds = open3d.t.geometry if tensor else open3d.geometry
    assert type(geometry) is (kinds.PointCloud if faces is None else kinds.TriangleMesh)
    assert_same(from_open3d(geometry), cloud if tensor else replace(cloud, fields={}))


@both_kinds
@pytest.mark.parametrize("count", [0, 1])
def test_bare_points_stay_bare(assert_same, tensor, count):
    cloud = PointCloud(np.ones((count, 3)))
    assert_same(from_open3d(to_open3d(cloud, tensor=tensor)), cloud)


@both_kinds
def test_each_side_has_its_own_copy(cloud, tensor):
    before, geometry = cloud.points.copy(), to_open3d(cloud, tensor=tensor)
    back = from_open3d(geometry)
    geometry.translate(open3d.core.Tensor([1.0, 2.0, 3.0]) if tensor else [1, 2, 3])
    np.testing.assert_array_equal([cloud.points, back.points], [before, before])
    np.testing.assert_allclose(from_open3d(geometry).points, before + np.array([1, 2, 3]))


def test_open3d_can_work_on_the_result(cloud, assert_same, tmp_path):
    cloud.fields = {name: cloud.fields[name] for name in ("label", "time")}
    geometry = to_open3d(cloud, tensor=True)
    assert_same(from_open3d(geometry.to_legacy()), replace(cloud, fields={}))
    moved = from_open3d(geometry.clone().transform(np.diag([-1.0, -1, 1, 1])))
    np.testing.assert_allclose(moved.normals, cloud.normals * [-1, -1, 1])
    assert open3d.t.io.write_point_cloud(str(tmp_path / "a.ply"), geometry)
    assert_same(from_open3d(open3d.t.io.read_point_cloud(str(tmp_path / "a.ply"))), cloud, 1 / 255)


def test_open3ds_own_meshes_and_byte_colours():
    for box in (open3d.geometry.TriangleMesh.create_box(), open3d.t.geometry.TriangleMesh.create_box()):
        mesh = from_open3d(box)
        assert mesh.faces.shape == (12, 3) and to_open3d(mesh).get_surface_area() == pytest.approx(6)
    geometry = open3d.t.geometry.PointCloud(np.zeros((1, 3), np.float32))
    geometry.point.colors = np.array([[0, 51, 255]], np.uint8)
    assert from_open3d(geometry).colors.tolist() == [[0, 0.2, 1]]
    assert len(from_open3d(open3d.t.geometry.TriangleMesh())) == 0


def test_what_cannot_be_kept_is_named(cloud):
    cloud.fields = {"name": np.array(list("abcdefg")), "colors": np.ones(7), "items": np.ones(7)}
    cloud.fields["half"] = np.ones(7, np.float16)
    with pytest.warns(UserWarning, match="left out name, colors, items:"):
        back = from_open3d(to_open3d(cloud, tensor=True))
    assert list(back.fields) == ["half"] and (back.colors == cloud.colors).all()
    with pytest.raises(InputError, match="LineSet"):
        from_open3d(open3d.geometry.LineSet())
