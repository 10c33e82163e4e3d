import pickle

import numpy as np
import pytest
import torch

from pcloud.scenes.datasets.augmentation import SceneAugmentation
from pcloud.scenes.datasets.crops import Labelled, choose_centre, cut, graft, mirrored, paste
from pcloud.scenes.datasets.module import SceneData
from pcloud.scenes.geometry import ScenePoints
from tests.support import lattice, trainer


def labelled(points, labels):
    return Labelled(ScenePoints(points, np.ones((len(points), 2), np.float32)), np.array(labels))


def field(height, label):
    """A level 21 x 21 m of ground about the z axis."""
    return labelled(lattice(21, 21, 1) + np.array([-10, -10, height]), [label] * 441)


@pytest.mark.parametrize(("balance", "share"), [(0.0, 0.1), (1.0, 0.5)])
def test_balance_decides_how_often_a_crop_is_centred_on_a_rare_class(balance, share):
    whole, random = labelled(np.zeros((150, 3)), [0] * 90 + [2] * 10 + [-1] * 50), np.random.default_rng(0)
    chosen = whole.labels[[choose_centre(whole, balance, random) for _ in range(600)]]
    assert chosen.min() == 0 and np.mean(chosen == 2) == pytest.approx(share, abs=0.05)


def test_a_crop_is_a_column_and_leaves_its_scene_alone():
    whole = labelled(lattice(5, 5, 30), np.arange(750))
    crop = cut(whole, np.array([2.0, 2.0, 1.0]), 150)
    assert np.abs(crop.scene.points[:, :2]).sum(1).max() == 1
    np.testing.assert_array_equal(crop.scene.points + np.array([2, 2, 1]), lattice(5, 5, 30)[crop.labels])
    np.testing.assert_array_equal(whole.scene.points, lattice(5, 5, 30))


def test_grafted_sides_meet_at_one_height_without_overlap():
    joined = graft(field(0, 0), field(7, 1), np.random.default_rng(0))
    x, _, z = joined.scene.points.T
    assert not z.any() and x[joined.labels == 0].max() < x[joined.labels == 1].min()


def test_a_pasted_pole_stands_on_the_new_ground_and_ground_is_not_pasted():
    ground, random = field(-2, 0), np.random.default_rng(0)
    other = labelled(np.vstack([ground.scene.points, lattice(1, 1, 4) - [0, 0, 1]]), [0] * 441 + [1] * 4)
    pasted = paste(field(5, 0), other, 3.0, random)
    assert pasted.scene.points[441:, 2].tolist() == [6, 7, 8, 9] and pasted.labels[441:].tolist() == [1] * 4
    assert len(paste(field(5, 0), field(0, 1), 3.0, random).labels) == 441


def test_a_forgotten_input_looks_like_one_that_the_file_lacks():
    varied = SceneAugmentation(forget=1.0)(field(0, 0), ["intensity"], np.random.default_rng(0))
    assert not varied.scene.inputs.any()


def test_a_spawned_worker_makes_the_same_batch():
    data = SceneData("generated-scenes", crop=300)
    assert torch.equal(
        data.training_batch(3).labels, pickle.loads(pickle.dumps(data)).training_batch(3).labels
    )


def test_batches_differ_between_epochs_and_processes_and_repeat_under_one_seed():
    data = SceneData("generated-scenes", crop=300, steps=1)

    def first(**place):
        data.trainer = trainer(processes=2, **place)
        return next(iter(data.train_dataloader())).pyramid.features[:50]

    assert torch.equal(first(), first())
    assert not torch.equal(first(), first(epoch=1)) and not torch.equal(first(), first(rank=1))


def test_a_small_scene_is_mirrored_without_a_step_until_it_fills_the_crop():
    random = np.random.default_rng(0)
    places = random.uniform(0, [30, 50], (20_000, 2))
    points = np.column_stack([places, 0.5 * places[:, 0]])
    whole = Labelled(ScenePoints(points.copy(), np.zeros((len(points), 0))), np.zeros(len(points), int))
    centre = np.array([5.0, 5, 0])
    crop = cut(mirrored(whole, 1500, centre, 12_000, random), centre, 12_000)
    x, y, z = (crop.scene.points + centre).T
    assert np.hypot(x - 5, y - 5).max() == pytest.approx(np.sqrt(12_000 / np.pi), rel=0.03)
    np.testing.assert_allclose(z, 0.5 * np.abs((x + 30) % 60 - 30), atol=0.1)
    np.testing.assert_array_equal(whole.scene.points, points)
