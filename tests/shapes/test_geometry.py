import numpy as np
import pytest
import torch

from pcloud import InputError, PointCloud
from pcloud.geometry import UP_AXES, turn_upright
from pcloud.geometry.meshes import sample_surface
from pcloud.shapes.geometry import GeometrySettings, describe, preparation, prepare
from pcloud.shapes.geometry.pairs import pair_features, plain_pair_features
from tests.support import blob, lattice, moved_and_shuffled


@pytest.mark.parametrize("up", UP_AXES)
def test_turning_upright_is_a_rotation_that_takes_the_axis_to_z(up):
    axis = np.eye(3)["xyz".index(up[-1])] * (-1 if "-" in up else 1)
    assert turn_upright(axis, up).tolist() == [0, 0, 1]
    assert np.linalg.det(turn_upright(np.eye(3), up)) == 1


def test_a_mesh_is_sampled_by_area_and_inside_its_faces():
    corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 5], [3, 0, 5], [0, 3, 5], [np.nan] * 3]
    mesh = PointCloud(corners, faces=[[0, 1, 2], [3, 4, 5], [0, 1, 6]])
    points = sample_surface(mesh, 1000)
    small, large = points[points[:, 2] < 1], points[points[:, 2] > 1]
    assert (len(small), len(large)) == (100, 900)
    assert points.min() >= 0 and small[:, :2].sum(1).max() <= 1
    np.testing.assert_allclose(large.mean(0), [1, 1, 5], atol=0.08)


def test_thinning_keeps_the_same_rows_at_any_place_unit_and_order():
    points, settings = blob(3000), GeometrySettings(points=200)
    points[5] = np.nan
    order = np.random.default_rng(0).permutation(3000)
    before = prepare(PointCloud(points), settings)
    after = prepare(PointCloud(points[order] * 1000 + [5e5, 6e6, 100]), settings)
    assert len(set(before.rows)) == 200 and 5 not in before.rows
    assert np.array_equal(order[after.rows], before.rows)
    np.testing.assert_allclose(after.points, before.points, atol=1e-9)
    assert np.linalg.norm(before.points, axis=1).max() == pytest.approx(1)


@pytest.mark.parametrize("pose", ["upright", "invariant"])
def test_rounding_to_float32_does_not_change_what_thinning_keeps(pose):
    points, settings = blob(30_000), GeometrySettings(pose=pose)
    kept = set(prepare(PointCloud(points), settings).rows)
    assert set(prepare(PointCloud(np.float32(points + 3)), settings).rows) == kept


def test_a_huge_cloud_is_thinned_from_a_share_of_it(monkeypatch):
    monkeypatch.setattr(preparation, "CANDIDATES", 500)
    points, settings = blob(3000), GeometrySettings(points=100)
    rows = prepare(PointCloud(points), settings).rows
    assert len(set(rows)) == 100
    assert np.array_equal(2999 - prepare(PointCloud(points[::-1]), settings).rows, rows)


def test_planes_face_the_normal_and_vanish_on_a_line():
    settings = GeometrySettings(points=400)
    clouds = [
        prepare(PointCloud(points), settings).points for points in (lattice(20, 1, 20), lattice(400, 1, 1))
    ]
    flat, line = describe(clouds, settings)[0].planes
    torch.testing.assert_close(flat, torch.tensor([0, 0.96, 0, 0, 0, 0]).expand(400, 6), rtol=0, atol=0.03)
    assert not line.any()


def test_the_invariant_frame_follows_a_chairs_seat_and_back_not_its_principal_axes():
    random = np.random.default_rng(0)
    chair = np.vstack([random.random((500, 3)) * [1, 1, 0], random.random((500, 3)) * [1, 0, 1.3]])
    settings = GeometrySettings(pose="invariant")
    prepared = prepare(PointCloud(moved_and_shuffled(chair)[0]), settings)
    planes = describe([prepared.points], settings)[0].planes[0, :1000]
    assert planes[:, 3:].median(0).values.abs().max() < 0.02
    assert planes[:, :3].amax(1).median() > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [({"pose": "tilted"}, "geometry.pose"), ({"centres": [8, 4]}, "per stage"), ({"k": 0}, "geometry.k")],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        GeometrySettings(**options)


@pytest.mark.parametrize("tokens", [1, 63])
def test_the_pair_kernel_equals_its_twin_which_takes_over_for_gradients(tokens):
    centres, normals = torch.randn(2, 3, tokens, 3) / 2
    centres[:, -1] = centres[:, 0]
    expected = plain_pair_features(centres, normals, torch.float32)
    torch.testing.assert_close(pair_features(centres, normals, torch.float32), expected, atol=2e-5, rtol=1e-4)
    assert pair_features(centres, normals.requires_grad_(), torch.float32).requires_grad


@pytest.mark.parametrize(("pose", "rough"), [("upright", True), ("invariant", False)])
def test_only_an_upright_pose_accepts_a_rough_spectrum(pose, rough):
    exact, loose = (
        describe([blob(600)], GeometrySettings(pose=pose, **given)).surface.spectrum
        for given in ({}, {"tolerance": 0.1})
    )
    assert torch.equal(exact, loose) != rough
