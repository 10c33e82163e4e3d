import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcloud import PointCloud
from pcloud.core import Source
from pcloud.geometry import strays
from pcloud.geometry.strays import find_strays, screen, screen_to_draw
from tests.support import blob, clouds, moved_and_shuffled


def sphere(count=1000, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize(
    "added",
    [
        [[3, 0, 0]],
        [[1e3, 0, 0], [1e9, 0, 0], [-3e38, 3e38, 0], [0, 1e300, 0]],
        sphere(80, 1) * np.geomspace(2, 500, 80)[:, None],
        sphere(40, 1) * 0.05 + [0, 4, 0],
    ],
    ids=["one", "sentinels", "many", "a clump"],
)
def test_far_points_are_strays(added):
    assert find_strays(np.vstack([added, sphere()])).tolist() == list(range(len(added)))


@pytest.mark.parametrize(
    "part",
    [np.linspace([0, 0, 1], [0, 0, 9], 25), sphere(30, 1) * 0.1 + [0, 0, 2.2]],
    ids=["a long thin pole", "a detached part"],
)
def test_parts_are_not(part):
    assert find_strays(np.vstack([sphere(), part, [[7, 0, 0]]])).tolist() == [1000 + len(part)]


def test_a_diffuse_cloud_keeps_its_fringe_but_not_a_far_point():
    for seed in range(5):
        assert find_strays(np.vstack([blob(150, seed), [[30, 0, 0]]])).tolist() == [150]


@given(clouds(), st.integers(0, 99))
def test_strays_are_few_and_do_not_depend_on_pose_scale_or_order(points, seed):
    points = points.numpy() - points.numpy()[0]
    found = find_strays(points)
    moved, rows = moved_and_shuffled(points, seed)
    assert len(found) <= len(points) / 10
    assert sorted(rows[find_strays(moved * 37)]) == sorted(found)


def test_the_shortcut_changes_nothing(monkeypatch):
    cases = [np.random.default_rng(seed).standard_t(2, (700, 3)) for seed in range(8)]
    found = [find_strays(points).tolist() for points in cases]
    monkeypatch.setattr(strays, "PROBES", 1)
    assert all(found) and [find_strays(points).tolist() for points in cases] == found


def test_each_reason_is_counted():
    points = np.vstack([sphere() + 2, np.zeros((1500, 3)), [[np.nan, 0, 0], [50, 0, 0], [2, 2, 2]]])
    masked = np.ma.array(points, mask=np.zeros_like(points))
    masked[-1, 1] = np.ma.masked
    screening = screen(PointCloud(masked))
    assert screening.set_aside == {"not_finite": 2, "no_returns": 1500, "strays": 1}
    assert np.flatnonzero(screening.kept).tolist() == list(range(1000))


@pytest.mark.parametrize(("marker", "count"), [([-9999] * 3, 3000), ([0, 0, 10], 300), ([0, 2.3, 0], 5)])
def test_a_repeated_marker_is_stray_however_often(marker, count):
    cloud = PointCloud(np.vstack([sphere(), [marker] * count]))
    for screening in (screen(cloud), screen_to_draw(cloud)):
        assert screening.strays == count and screening.kept[:1000].all()


def test_a_picture_keeps_a_scenes_second_block():
    cloud = PointCloud(np.vstack([sphere(9500), sphere(900, 1) + np.array([20, 0, 0]), [[0, 0, 900]]]))
    assert screen(cloud).strays == 901
    assert np.flatnonzero(~screen_to_draw(cloud).kept).tolist() == [10400]


def test_one_point_at_the_origin_a_cloud_of_zeros_and_a_meshs_vertices_stay():
    mesh = PointCloud(np.vstack([np.zeros((2, 3)), sphere(50), [[90, 0, 0]]]), faces=np.array([[0, 2, 52]]))
    for cloud in (PointCloud(np.vstack([sphere(), [[0, 0, 0]]])), PointCloud(np.zeros((20, 3))), mesh):
        assert screen(cloud).kept.all()


@pytest.mark.parametrize("name", ["modelnet40", "shapenetpart"])
def test_clean_shapes_keep_their_thin_parts(real_data, name):
    shapes = Source(name, str(real_data / name)).open("train").sources[::10]
    assert np.mean([len(find_strays(np.float64(points))) > 0 for points in shapes]) < 0.01
