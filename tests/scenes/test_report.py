from types import SimpleNamespace

import numpy as np
import pytest

from pcloud import PointCloud
from pcloud.scenes.datasets.generated import generate_scene
from pcloud.scenes.datasets.scenes import Scene
from pcloud.scenes.report.above import EMPTY, view_from_above
from pcloud.scenes.report.pictures import Gallery, class_colors, draw_top_views, top_view


def layer(count, height, side=10.0, seed=0):
    return np.c_[np.random.default_rng(seed).uniform(0, side, (count, 2)), np.broadcast_to(height, count)]


@pytest.mark.parametrize("up", ["z", "y"])
def test_a_roof_hides_the_ground_and_a_stray_does_not_shrink_the_picture(up):
    points = np.vstack([layer(20_000, 0), layer(8000, 3, side=5), [[1e5, 0, 0], [np.nan] * 3]]) + 6e6
    points = points if up == "z" else points[:, [0, 2, 1]] * [1, 1, -1]
    view = view_from_above(points, up)
    roof, half = view.of(np.uint8(np.arange(len(points)) >= 20_000), EMPTY), int(5 / view.pixel)
    assert (roof[:half, :half] == 1).mean() > 0.85 and (roof[half + 2 :] < 1).all()
    assert roof.shape[1] * view.pixel < 12 and not view.cut


def test_dense_walls_leave_no_holes_in_a_floor():
    wall = layer(50_000, 1) * [1, 0, 1]
    view = view_from_above(np.vstack([layer(5000, 0), wall]))
    assert (view.rows == EMPTY).mean() < 0.02


def test_a_ceiling_is_cut_away_but_a_forest_is_not():
    room = np.vstack([layer(5000, 0), layer(5000, 2.8, seed=1), layer(1000, 0.7, side=3)])
    view = view_from_above(room)
    assert view.cut and set(room[view.rows[view.rows != EMPTY], 2]) == {0, 0.7}
    crowns = np.random.default_rng(0).triangular(2, 14, 22, 15_000)
    assert not view_from_above(np.vstack([layer(5000, 0), layer(15_000, crowns, seed=1)])).cut
    assert not view_from_above(generate_scene(0)[0].points).cut


@pytest.mark.parametrize("points", [np.zeros((1, 3)), np.ones((9, 3)), np.arange(9.0)[:, None] * [1, 0, 0]])
def test_a_point_or_a_line_is_drawn(points, tmp_path):
    plan = top_view(points, np.full(len(points), 7), {7: "_$\\oops{$"}, "$\\oops{$", "z")
    draw_top_views([plan], tmp_path / "a.png")
    assert [name for name, _ in plan.legend] == ["_$\\oops{$"] and (plan.image != 255).any()


def test_a_class_keeps_its_colour_and_vegetation_is_green():
    _, trees, own = class_colors([2, 5, 64], ["ground", "High_Vegetation", "hedge"])
    assert np.argmax(trees) == 1 and class_colors([64], ["hedge"]) == [own]
    assert len(set(class_colors([1, 2], ["tree", "vegetation"]))) == 2


def test_a_gallery_keeps_a_spread_and_the_worst():
    gallery, labels = Gallery(7, "z"), np.zeros(50, int)
    for item, wrong in enumerate([1, 5, 2, 1, 9, 3, 1]):
        scene, classes = (
            Scene(str(item), PointCloud(layer(50, 0)), labels),
            SimpleNamespace(ids=[2], names=["a"]),
        )
        confusion = np.array([[10, wrong], [0, 0]])
        gallery(
            SimpleNamespace(scene=scene, classes=classes, truth=labels, predicted=labels, confusion=confusion)
        )
    assert [plan.caption[0] for plan in gallery.top_views[::3]] == ["0", "3", "6", "4"]
