from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from pcloud import InputError, PointCloud
from pcloud.core.report import clouds
from tests.support import blob


def dots(points, colors=None, **options):
    axes = Figure().subplots()
    clouds.scatter_cloud(axes, points, colors, **options)
    return np.asarray(axes.collections[0].get_offsets()), axes.collections[0].get_facecolors()[:, :3]


def test_place_unit_up_axis_and_holes_do_not_change_the_picture():
    points, colors = blob(50), np.random.default_rng(0).random((51, 3))
    y_up = np.vstack([[np.nan] * 3, points[:, [0, 2, 1]] * [1000, 1000, -1000] + [5e5, 6e6, 100]])
    for found, expected in zip(dots(y_up, colors, up="y"), dots(points, colors[1:]), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_coincident_points_are_drawn_in_the_middle():
    assert dots(np.ones((3, 3)))[0].tolist() == [[0, 0]] * 3


@pytest.mark.parametrize("classes", [3, 50])
def test_a_label_has_its_colour_whichever_others_occur(classes):
    names = {7 * number: str(number) for number in range(classes)}
    every, some = clouds.by_label(np.array(list(names)), names), clouds.by_label(np.array([14, -1]), names)
    assert len(np.unique(every.colors, axis=0)) == classes
    np.testing.assert_array_equal(some.colors, [every.colors[2], clouds.GREY])
    assert [name for name, _ in some.legend] == ["2"]


@pytest.mark.parametrize(
    ("values", "legend"),
    [
        ([3, -1, 3], ["-1", "3"]),
        ([2.0, np.nan, 5.0], ["2", "5"]),
        ([True, False, True], ["0", "1"]),
        (["oak", "ash", "oak"], ["ash", "oak"]),
        ([0.5, np.inf, 0.5], []),
        (range(100), []),
    ],
)
def test_a_field_gets_a_legend_or_a_scale(values, legend):
    coloring = clouds.by_field(PointCloud(blob(len(values)), fields={"f": np.array(values)}), "f")
    assert [name for name, _ in coloring.legend] == legend and (coloring.limits is None) == bool(legend)
    assert np.isfinite(coloring.colors).all()


def test_a_field_of_several_columns_is_refused():
    with pytest.raises(InputError, match="has 3 columns"):
        clouds.by_field(PointCloud(blob(4), fields={"f": blob(4)}), "f")


def test_colours_stay_with_their_points_when_thinned_or_sampled(monkeypatch):
    monkeypatch.setattr(clouds, "MOST_POINTS", 40)
    points = np.random.default_rng(0).random((100, 3))
    points[0] = np.nan
    panel = clouds.make_panel(PointCloud(points, colors=points), "")
    assert len(panel.points) == 40 and (panel.coloring.colors == panel.points).all()
    panel = clouds.make_panel(PointCloud(np.eye(3), colors=np.eye(3), faces=np.array([[0, 1, 2]])), "")
    assert len(panel.points) == 40 and (panel.coloring.colors.argmax(1) == panel.points.argmax(1)).all()


@pytest.mark.filterwarnings("error:Glyph", "ignore:no installed font")
def test_names_are_not_read_as_formulas(tmp_path):
    name = r"_$\nonsense{$ 椅子"
    coloring = clouds.by_label(np.zeros(9), {0: name})
    clouds.draw_panels([clouds.make_panel(PointCloud(blob(9)), name, coloring)] * 2, tmp_path / "a.png")
    assert np.isclose(imread(tmp_path / "a.png")[..., :3], coloring.colors[0], atol=0.01).all(axis=2).any()


def drawn(cloud):
    clouds.draw_panels([clouds.make_panel(cloud, "")], Path("cloud.png"))
    return imread("cloud.png")[..., :3]


def test_a_picture_frames_the_bulk():
    points = np.random.default_rng(0).uniform(5, 6, (500, 3))
    spoiled = np.vstack([points, np.zeros((200, 3)), [[900, 0, 0]]])
    np.testing.assert_array_equal(drawn(PointCloud(spoiled)), drawn(PointCloud(points)))


def test_a_white_cloud_stays_visible():
    points = np.random.default_rng(0).uniform(5, 6, (2000, 3))
    middle = drawn(PointCloud(points, np.ones((2000, 3))))[300:600, 300:600]
    assert middle.min() < 0.3 and middle.max() > 0.95
