import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError
from pcloud.shapes.datasets.augmentation import Augmentation
from pcloud.shapes.datasets.module import ShapeData
from pcloud.shapes.datasets.sensor import CLUTTER, Sensor
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.geometry.surface import PACK
from tests.support import TINY, trainer

BALL = np.random.default_rng(0).normal(size=(1024, 3))
BALL /= np.linalg.norm(BALL, axis=1, keepdims=True)
PLANES = (BALL[:, :, None] * BALL[:, None]).reshape(-1, 9)[:, PACK]
EVERYTHING = dict.fromkeys(("view", "noisy", "uneven", "sparse", "floor", "wall", "strays"), 0.5)


def scans(**settings):
    return [Sensor(**settings)(BALL, PLANES, np.random.default_rng(seed)) for seed in range(12)]


def test_a_view_shows_the_side_that_faces_the_camera():
    for points, rows in scans(view=1, dense=0, elevation=(90, 90)):
        np.testing.assert_array_equal(points, BALL[rows])
        assert set(np.flatnonzero(BALL[:, 2] > 0.7)) <= set(rows) and len(rows) < 0.85 * len(BALL)


def test_a_plate_that_is_seen_at_a_slant_does_not_hide_itself():
    plate = np.random.default_rng(0).uniform(-0.7, 0.7, (1024, 3)) * [1, 1, 0]
    sensor, planes = Sensor(view=1, dense=0, elevation=(20, 20)), np.tile(np.eye(6)[2], (1024, 1))
    assert np.mean([len(sensor(plate, planes, np.random.default_rng(seed))[0]) for seed in range(9)]) > 850


def test_a_dense_view_is_filled_up_on_the_surface():
    for points, rows in scans(view=1, dense=1):
        assert len(np.unique(points, axis=0)) == len(BALL) > len(np.unique(rows))
        np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1, atol=0.005)


def test_noise_is_largest_along_the_line_of_sight():
    spreads = np.array([(points - BALL[rows]).std(0) for points, rows in scans(noisy=1, elevation=(90, 90))])
    assert 0.015 < spreads.max() < 0.027 and spreads[:, 2].mean() > 1.2 * spreads[:, 0].mean()


def test_thinning():
    assert all(160 <= len(points) < 600 for points, _ in scans(sparse=1))
    assert np.mean([np.linalg.norm(points.mean(0)) for points, _ in scans(uneven=1)]) > 0.15


def test_clutter_lies_under_behind_and_around_the_shape():
    floors, walls, strays = (
        [points[rows == CLUTTER] for points, rows in scans(**{name: 1})]
        for name in ("floor", "wall", "strays")
    )
    assert all(len(floor) > 50 and (floor[:, 2] == BALL[:, 2].min()).all() for floor in floors)
    for wall in walls:
        normal = np.linalg.svd(wall - wall.mean(0))[2][2]
        assert abs(normal[2]) < 1e-9 and (np.abs(wall @ normal) > 0.98).all()
    assert 1 < np.linalg.norm(np.vstack(strays), axis=1).max() < 2


@pytest.mark.parametrize("settings", [{"view": 2}, {"noise": -1}, {"elevation": (50, 10)}, {"fewest": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=f"augmentation.sensor.{next(iter(settings))}"):
        Sensor(**settings)


def test_parts_follow_their_points_and_batches_repeat():
    sensor = Sensor(view=1, sparse=0.5, fewest=100, floor=1)
    geometry = GeometrySettings(points=200, centres=[8], neighbours=[4])
    data = ShapeData(
        "generated-parts", validation=0.05, geometry=geometry, augmentation=Augmentation(sensor=sensor)
    )
    data.setup("fit")
    batch, again = (next(iter(data.val_dataloader())) for _ in range(2))
    assert torch.equal(batch.queries.points, again.queries.points)
    table = data.classes.index("Table")
    top, leg = data.scheme.categories["Table"]
    for points, length, parts in zip(
        *(part[batch.labels == table] for part in (batch.queries.points, batch.queries.lengths, batch.parts)),
        strict=True,
    ):
        heights = [points[:length, 2][parts[:length] == part].mean() for part in (top, leg, -1)]
        assert heights == sorted(heights, reverse=True) and (parts[length:] == -1).all()

    def first(epoch):
        data.trainer = trainer(epoch)
        return next(iter(data.train_dataloader())).geometry.surface.lengths

    assert torch.equal(first(0), first(0)) and not torch.equal(first(0), first(1))


def test_it_trains_from_config_keys_even_an_invariant_model_with_wire(command):
    keys = [f"--data.augmentation.sensor.{name}={share}" for name, share in EVERYTHING.items()]
    command(*TINY, *keys, "--trainer.max_epochs=1", "--trainer.limit_train_batches=2", "--out=run")
    assert pcloud.load("run").data_config["augmentation"]["sensor"]["floor"] == 0.5
