import sys
from itertools import pairwise, product

import numpy as np
import pyproj
import pytest
import rasterio

from pcloud import InputError
from pcloud.io.crs import Units
from pcloud.scenes.survey import rasters
from pcloud.scenes.survey.rasters import KINDS, Block, Grid, Patch, check_rasters, patch, write_raster

PLACE = np.array([155_000.0, 463_000.0, 0])
METRES = Units(1.0, 1.0)
EVERYWHERE = ([-np.inf, -np.inf], [np.inf, np.inf])


def town(density=8.0):
    """80 by 60 m of slope, with a level roof at 30 m, a wood 12 m high, and returns that do not count."""
    random = np.random.default_rng(0)
    x, y = random.uniform(0, [80, 60], (int(4800 * density), 2)).T
    house = (abs(x - 20) < 10) & (abs(y - 40) < 10)
    wood = (abs(x - 60) < 10) & (abs(y - 15) < 10) & (random.random(len(x)) < 0.8)
    z = np.where(house, 30, 0.2 * x + 0.1 * y + 12 * wood)
    points = np.vstack([np.column_stack([x, y, z]), [[40, 30, 500], [41, 30, 500], [42, 30, 500]]])
    return points + PLACE, np.concatenate([np.select([house, wood], [6, 5], 2), [7, 18, -1]])


def grid_of(points, resolution=1.0):
    return Grid.covering(points[:, :2].min(0), points[:, :2].max(0), resolution)


def written(folder, grid, patches):
    found = []
    for kind in patches[0].kinds:
        write_raster(folder / f"{kind}.tif", kind, grid, None, iter(patches))
        with rasterio.open(folder / f"{kind}.tif") as raster:
            found.append(raster.read(1, masked=True).filled(np.nan))
    return np.array(found)


def models(folder, points, labels, grid=None, units=METRES):
    grid = grid or grid_of(points)
    return written(folder, grid, [patch(grid, *EVERYWHERE, points, labels, units, KINDS)])


@pytest.mark.parametrize("density", [0.3, 8])
def test_the_three_models_of_a_town(tmp_path, density):
    dtm, dsm, chm = models(tmp_path, *town(density))
    x, y = np.meshgrid(np.arange(80) + 0.5, 59.5 - np.arange(60))
    np.testing.assert_allclose(dtm, 0.2 * x + 0.1 * y, atol=1e-4)
    np.testing.assert_allclose(dsm[14:26, 14:26], 30, atol=0.01 if density > 1 else 0.9)
    np.testing.assert_allclose(dsm[:30, 36:], dtm[:30, 36:], atol=0.15)
    assert np.median(chm[39:51, 54:66]) == pytest.approx(12, abs=1e-4)
    assert chm.min() == 0 and not chm[:, :45].any()


def test_the_file_is_a_north_up_geotiff_in_the_surveys_system(tmp_path):
    points, labels = town(1)
    grid, crs = grid_of(points, 2.0), pyproj.CRS("EPSG:28992+5709")
    write_raster(
        tmp_path / "a.tif", "dsm", grid, crs, [patch(grid, *EVERYWHERE, points, labels, METRES, KINDS)]
    )
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert [part.to_epsg() for part in pyproj.CRS(raster.crs.to_wkt()).sub_crs_list] == [28992, 5709]
        assert tuple(raster.bounds) == (155_000, 463_000, 155_080, 463_060)
        assert (raster.dtypes, raster.nodata, raster.profile["compress"]) == (("float32",), -9999, "deflate")
        assert raster.block_shapes == [(256, 256)]
        assert next(raster.sample([(155_020, 463_040)])) == 30
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


@pytest.mark.parametrize(("density", "resolution"), [(0.3, 0.7), (4, 0.25), (4, 5)])
def test_patches_join_without_seams(tmp_path, monkeypatch, density, resolution):
    points, labels = town(density)
    points[:, 2] += np.random.default_rng(1).normal(0, 0.1, len(points))
    grid = grid_of(points, resolution)
    whole = models(tmp_path, points, labels, grid)
    monkeypatch.setattr(rasters, "BLOCK", 70)
    patches = []
    for box in product(pairwise([-np.inf, 22.5, 57.3, np.inf]), pairwise([-np.inf, 37.5, np.inf])):
        low, high = np.transpose(box) + PLACE[:2]
        rows = ((points[:, :2] > low - 25) & (points[:, :2] < high + 25)).all(1)
        patch(grid, low, high, points[rows], labels[rows], METRES, KINDS).save(tmp_path / "patch")
        patches.append(Patch.load(tmp_path / "patch"))
    assert sum(block.values[:-1].size for part in patches for block in part.blocks) == whole.size
    joined = written(tmp_path, grid, patches)
    assert np.isfinite(joined).all()
    rim = int(np.ceil(5 / resolution))  # the survey's own edge is extrapolated
    np.testing.assert_allclose(joined[:, rim:-rim, rim:-rim], whole[:, rim:-rim, rim:-rim], atol=1e-4)
    np.testing.assert_allclose(joined, whole, atol=0.3)


def test_a_survey_in_feet_stays_in_feet(tmp_path):
    points, labels = town(0.3)
    feet = points / 0.3048
    found = models(tmp_path, feet, labels, grid_of(feet, 1 / 0.3048), Units(0.3048, 0.3048))
    np.testing.assert_allclose(found * 0.3048, models(tmp_path, points, labels), atol=1e-3)


def test_far_from_any_point_there_is_no_data_and_no_work(tmp_path):
    points, labels = town(1)
    grid = Grid.covering(PLACE[:2], PLACE[:2] + np.array([1100, 60]), 1)
    found = models(tmp_path, points, labels, grid)
    assert np.isfinite(found[..., :80]).all() and np.isnan(found[..., 91:]).all()
    vast = Grid.covering(PLACE[:2], PLACE[:2] + 1e5, 1)
    assert len(patch(vast, *EVERYWHERE, points, labels, METRES, ["dtm"]).blocks) == 1


def test_a_tile_without_ground_or_without_points(tmp_path):
    points, labels = town(1)
    dtm, dsm, _ = models(tmp_path, points, np.full_like(labels, 6))
    assert np.isnan(dtm).all() and np.isfinite(dsm).all()
    patch(grid_of(points), *EVERYWHERE, points[:0], labels[:0], METRES, KINDS).save(tmp_path / "patch")
    assert np.isnan(written(tmp_path, grid_of(points), [Patch.load(tmp_path / "patch")])).all()


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_full_disk_keeps_the_earlier_raster(tmp_path, share):
    resource = pytest.importorskip("resource")
    points, labels = town(1)
    grid, path = grid_of(points), tmp_path / "a.tif"
    patches = [patch(grid, *EVERYWHERE, points, labels, METRES, ["dsm"])]
    write_raster(path, "dsm", grid, None, patches)
    earlier = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(earlier)), limits[1]))
    try:
        with pytest.raises(OSError, match="disk has room"):
            write_raster(path, "dsm", grid, None, patches)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]


def test_a_later_patch_lies_on_top(tmp_path):
    patches = [
        Patch(["dsm"], [Block(0, column, np.full((1, 1, 2), column, np.float32))]) for column in (0, 1)
    ]
    assert written(tmp_path, Grid.covering([0, 0], [3, 1], 1), patches).tolist() == [[[0, 1, 1]]]


def test_points_on_the_outer_edge_count(tmp_path):
    _, dsm, _ = models(tmp_path, np.array([[10.0, 10, 1], [12, 12, 5]]), np.array([6, 6]))
    assert (dsm.shape, dsm[0, 1], dsm[1, 0]) == ((2, 2), 5, 1)


@pytest.mark.parametrize(
    ("high", "resolution", "cause"),
    [(10, 0, "above zero"), (10, np.nan, "above zero"), (1e6, 1, "1,000,000 by"), (np.inf, 1, "pixels")],
)
def test_absurd_grids_are_refused(high, resolution, cause):
    with pytest.raises(InputError, match=cause):
        Grid.covering([0, 0], [high, high], resolution)


def test_pixels_far_too_fine_for_a_tile_are_refused():
    points, labels = town(1)
    with pytest.raises(InputError, match="raise --resolution"):
        patch(grid_of(points, 0.001), *EVERYWHERE, points, labels, METRES, KINDS)


def test_rasters_need_ground_and_the_extra(monkeypatch):
    check_rasters({2: "ground", 6: "building"})
    for names in ({6: "building"}, {1: "car", 2: "bicycle"}):
        with pytest.raises(InputError, match="ground as class 2"):
            check_rasters(names)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(InputError, match=r"\[rasters\]"):
        check_rasters({2: "ground"})
