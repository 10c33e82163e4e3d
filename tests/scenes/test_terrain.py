import numpy as np
import pytest
from scipy.spatial import Delaunay

from pcloud import InputError
from pcloud.scenes.geometry.strata import Strata
from pcloud.scenes.geometry.terrain import Terrain
from pcloud.scenes.geometry.triangulation import triangulate

PLACE = np.array([563_000.0, 6_449_000.0])


def slope(xy):
    """A plane of 35 degrees."""
    return 800 + (xy - PLACE) @ [0.56, -0.42]


def scattered(count, width, seed=0):
    return PLACE + np.random.default_rng(seed).uniform(0, width, (count, 2))


def ground_on(surface, xy):
    return np.column_stack([xy, surface(xy)])


def lattice(count, step):
    return np.mgrid[:count, :count].reshape(2, -1).T * float(step)


def test_the_triangles_are_those_of_qhull():
    xy = np.random.default_rng(0).uniform(0, 100, (1003, 2))
    mesh = triangulate(xy)
    assert {*map(frozenset, mesh.corners.tolist())} == {*map(frozenset, Delaunay(mesh.xy).simplices.tolist())}


@pytest.mark.parametrize("density", [0.02, 1, 80])
def test_a_tilted_plane_is_exact_up_to_its_edges(density):
    width = np.sqrt(8000 / density)
    terrain = Terrain(ground_on(slope, scattered(8000, width)))
    places = scattered(5000, width, seed=1)
    np.testing.assert_allclose(terrain.at(places), slope(places), rtol=0, atol=1e-4)


def test_the_edge_of_rolling_ground_is_not_bridged_by_slivers():
    def rolling(xy):
        return 3 * np.sin(xy / 10).sum(1)

    terrain = Terrain(ground_on(rolling, scattered(40_000, 100)))
    edge = PLACE + np.linspace([0, 0.1], [100, 0.1], 500)
    assert np.abs(terrain.at(edge) - rolling(edge)).max() < 0.1


@pytest.mark.parametrize("centre", [(80, 80), (80, 30)], ids=["inside", "at the edge"])
def test_a_building_of_100_m_is_bridged_without_overshoot(centre):
    def terraces(xy):
        return np.where(xy[:, 0] > PLACE[0] + 80, 5.0, 0.0)

    xy = scattered(20_000, 160)
    xy = xy[np.abs(xy - PLACE - centre).max(1) > 50]
    under = PLACE + centre + lattice(50, 1) - 25
    np.testing.assert_allclose(Terrain(ground_on(slope, xy)).at(under), slope(under), rtol=0, atol=1e-4)
    heights = Terrain(ground_on(terraces, xy)).at(under).reshape(50, 50)
    assert heights.min() > -1e-9 and heights.max() < 5 + 1e-9
    assert np.abs(np.gradient(heights)).max() < 2.5


@pytest.mark.parametrize("xy", [scattered(5000, 30), PLACE + lattice(60, 0.5), PLACE + lattice(15, 2)])
def test_the_order_of_rows_does_not_matter(xy):
    random = np.random.default_rng(0)
    ground = np.column_stack([xy, random.normal(size=len(xy))])
    places, order = scattered(999, 30, seed=1), random.permutation(999)
    shuffled = Terrain(random.permutation(ground)).at(places[order])
    np.testing.assert_array_equal(shuffled, Terrain(ground).at(places)[order])


@pytest.mark.parametrize("count", [1, 2, 3, 50])
@pytest.mark.parametrize("step", [(0, 0), (3, 0), (3, 3), (1, 7)])
def test_ground_in_a_line_or_a_point(count, step):
    xy = PLACE + np.arange(count)[:, None] * step
    terrain = Terrain(ground_on(slope, xy))
    between = np.linspace(xy[0], xy[-1], 20)
    np.testing.assert_allclose(terrain.at(between), slope(between), rtol=0, atol=1e-4)
    assert np.isfinite(terrain.at(PLACE + 1e4 * (lattice(3, 1) - 1))).all()
    assert terrain.at(xy[:0], reach=1).shape == (0,)


@pytest.mark.parametrize("ground", [np.empty((0, 3)), np.full((2, 3), np.nan)])
def test_no_ground(ground):
    assert np.isnan(Terrain(ground).at(PLACE[None])).all()


def test_far_clusters_and_damaged_rows():
    xy = np.vstack([scattered(500, 20), scattered(500, 20) - 3e5])
    terrain = Terrain(np.vstack([ground_on(slope, xy), [[1e30, 0, 0], [0, np.nan, 0]]]))
    np.testing.assert_allclose(terrain.at(xy), slope(xy), rtol=0, atol=0.01)


def test_places_beyond_reach_have_no_height():
    xy = PLACE + lattice(10, 2)
    places = scattered(2000, 60) - 20
    distances = np.linalg.norm(places[:, None] - xy, axis=2).min(1)
    np.testing.assert_array_equal(np.isnan(Terrain(ground_on(slope, xy)).at(places, reach=5)), distances > 5)


def labels_by(strata, ground, others, leading):
    ids = [2, 3, 4, 5, 6]
    scores = np.eye(5)[[0] * len(ground) + [ids.index(label) for label in leading]] * 0.5 + 0.1
    strata.apply(np.vstack([ground, others]), scores, ids)
    np.testing.assert_allclose(scores.sum(1), 1)
    return (2 + scores[len(ground) :].argmax(1)).tolist()


def test_triangulated_strata_are_exact_on_a_sparse_slope():
    ground = ground_on(slope, scattered(200, 100))
    plants = ground_on(slope, scattered(40, 100, seed=1))
    plants[:, 2] += [0.49, 0.51, 1.49, 1.51] * 10
    strata = Strata(2, [3, 4, 5], [0.5, 1.5], triangulate=True)
    assert labels_by(strata, ground, plants, [5] * 40) == [3, 4, 4, 5] * 10


@pytest.mark.parametrize("triangulated", [False, True])
@pytest.mark.parametrize(
    ("tolerance", "expected"), [(0, [3, 3, 3, 3, 6, 3, 4]), (0.1, [2, 2, 3, 3, 6, 3, 4])]
)
def test_vegetation_within_the_tolerance_becomes_ground(triangulated, tolerance, expected):
    ground = np.pad(lattice(20, 1), ((0, 0), (0, 1)))
    others = [[5, 5, 0], [5, 5, -0.09], [5, 5, 0.11], [5, 5, -0.11], [5, 5, 0], [25, 5, 0], [50, 5, 0]]
    strata = Strata(2, [3, 4, 5], [0.5, 1.5], triangulated, tolerance)
    assert labels_by(strata, ground, others, [4, 4, 4, 4, 6, 4, 4]) == expected


@pytest.mark.parametrize("tolerance", [-0.1, np.nan])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(InputError, match="tolerance must be"):
        Strata(2, [3, 4], [0.5], tolerance=tolerance).check([2, 3, 4])
