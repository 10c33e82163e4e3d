import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcloud import InputError, PointCloud
from pcloud.geometry.voxels import OFFSET, voxelise
from pcloud.scenes.geometry import SceneSettings, available_inputs, build_pyramid, scene_points
from pcloud.scenes.geometry import tiles as tiling
from pcloud.scenes.geometry.heights import DOUBLINGS, heights
from pcloud.scenes.geometry.outliers import low_outliers
from tests.support import blob, clouds, lattice


@given(clouds(), st.sampled_from([0.01, 0.5, 3.0]))
def test_points_share_a_voxel_only_if_they_share_a_cell(points, size):
    points = points.numpy()
    cells, wanted = np.unique(np.floor(points / size + OFFSET), axis=0, return_inverse=True)
    voxels = voxelise(points, size)
    np.testing.assert_array_equal(voxels.parents, wanted.ravel())
    means = [points[voxels.parents == voxel].mean(0) for voxel in range(len(cells))]
    np.testing.assert_allclose(voxels.centres, means)


def test_a_stray_at_the_origin_of_a_map_does_not_fold_the_grid():
    points = np.vstack([blob(500) + np.array([5e5, 6e6, 100]), [0, 0, 0]])
    assert len(voxelise(points, 0.1).counts) == len(voxelise(points[:-1], 0.1).counts) + 1


@given(clouds(most=80))
def test_heights_match_their_definition(points):
    points = points.numpy() - points.numpy()[0]
    cells, z = np.floor(points[:, :2] / 0.5 + OFFSET[:2]), points[:, 2]
    found = heights(points, 0.5)
    for doubling in range(DOUBLINGS):
        columns = cells // 2**doubling
        near = (np.abs(columns[:, None] - columns) <= 1).all(2)
        floor = np.where(near, z, np.inf).min(1)
        surfaces = floor, np.where(near, floor, -np.inf).max(1), np.where(near, z, -np.inf).max(1)
        wanted = np.log1p(np.abs(z - np.stack(surfaces)) * 8).T * 0.6 - 1
        np.testing.assert_allclose(found[:, 3 * doubling : 3 * doubling + 3], wanted, atol=0.02)


@given(clouds())
def test_any_cloud_gives_a_finite_pyramid_whose_levels_fit(points):
    settings = SceneSettings(inputs=["sensor"])
    pyramid = build_pyramid(scene_points(PointCloud(points), settings.inputs), settings)
    assert pyramid.features.isfinite().all()
    members = len(points)
    for level in pyramid.levels:
        assert len(level.parents) == members and level.parents.unique().tolist() == list(range(*level.sizes))
        for part in (level.offsets, level.shapes, level.spectrum, level.edges.features):
            assert part.isfinite().all()
        members = len(level.spectrum)


def test_inputs_are_found_by_any_spelling_and_in_any_unit():
    points, values = blob(50), np.random.default_rng(0).random(50)
    first, second = (
        scene_points(PointCloud(points, fields=fields), ["intensity"]).inputs
        for fields in ({"intensity": values}, {"scalar_Intensity": values[:, None] * 65535})
    )
    np.testing.assert_allclose(first, second, atol=1e-5)
    assert first[:, 0].all() and first[:, 1].std() > 0.5


def test_an_input_that_says_nothing_counts_as_absent():
    ones, names = np.ones(50, np.uint8), ["intensity", "returns", "colors"]
    fields = {"intensity": 0 * ones, "return_number": ones, "number_of_returns": ones}
    cloud = PointCloud(blob(50), np.zeros((50, 3)), fields=fields)
    assert available_inputs(cloud, names) == [] and not scene_points(cloud, names).inputs.any()


def test_the_scanner_is_found_in_a_lopsided_sweep_that_was_moved():
    angles, reach = np.linspace(0, 2 * np.pi, 3000, endpoint=False), np.tile([4.0, 6.0, 9.0], 1000)
    reach *= np.where(np.sin(angles) > 0, 5, 1)  # a wall on one side, a field on the other
    points = np.stack([reach * np.cos(angles), reach * np.sin(angles), 0 * reach], 1) + np.array(
        [5e5, 6e6, 9]
    )
    ranges = np.expm1((scene_points(PointCloud(points), ["sensor"]).inputs[:, 1] + 3.5) / 1.5)
    np.testing.assert_allclose(ranges, reach, atol=0.1)


@given(clouds(), st.integers(1, 100), st.sampled_from([0.0, 0.3, 1e9]))
def test_tiles_fit_and_answer_for_each_row_once(points, most, margin):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiling, "SMALLEST", 4)
        parts = list(tiling.tiles(points.numpy(), margin, lambda rows: len(rows) <= most))
    assert sorted(np.concatenate([tile.core for tile in parts])) == list(range(len(points)))
    assert all(len(set(tile.rows)) == len(tile.rows) <= max(most, 8) for tile in parts)


def test_a_rim_holds_all_that_lies_within_the_margin():
    points = np.random.default_rng(0).uniform(0, 100, (40_000, 3))
    parts = list(tiling.tiles(points, 3.0, lambda rows: len(rows) < 10_000))
    assert len(parts) == 8
    for tile in parts:
        flat = points[:, :2]
        near = ((flat >= flat[tile.core].min(0) - 3) & (flat <= flat[tile.core].max(0) + 3)).all(1)
        assert sorted(tile.rows) == np.flatnonzero(near).tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"voxels": [1.0, 0.5]}, "rising"),
        ({"voxels": [0.0]}, "above zero"),
        ({"voxels": [torch.nan]}, "rising"),
        ({"inputs": ["classification"]}, "choose one of intensity"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        SceneSettings(**settings)


def test_heights_over_planes_are_those_over_a_steep_hillside():
    points = lattice(60, 60, 1) * 0.5
    raised = np.flatnonzero((points[:, 0] == 15) & (points[:, 1] == 15))
    points[:, 2] = 0.7 * points[:, 0]
    points[raised, 2] += 1
    metres = np.expm1(np.abs(heights(points, 1.0, slopes=True)[:, -5:-2]) / 0.6) / 4
    assert np.median(metres) < 0.03
    np.testing.assert_allclose(metres[raised], 1, atol=0.1)


@pytest.mark.parametrize("spacing", [0.3, 2.0])
def test_returns_under_a_steep_hillside_are_outliers_and_the_floor_of_a_pit_is_not(spacing):
    points = lattice(100, 100, 1) * spacing
    pit = np.abs(points[:, :2] - 50 * spacing).max(1) < 3 * max(spacing, 1)
    points[:, 2] = 0.7 * points[:, 0] - 6 * pit
    random = np.random.default_rng(0)
    added = random.choice(points[~pit], 20) - np.pad(random.uniform(4, 40, (20, 1)), ((0, 0), (2, 0)))
    found = low_outliers(np.vstack([points, added]))
    assert found[-20:].all() and found[:-20][~pit].sum() == 0 and found[:-20][pit].mean() < 0.2
