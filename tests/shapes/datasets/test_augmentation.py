import torch

from pcloud.shapes.datasets.augmentation import Augmentation
from pcloud.shapes.datasets.module import ShapeData
from pcloud.shapes.geometry import GeometrySettings, describe
from tests.support import blob, geometry_of, trainer, write_modelnet

SETTINGS = GeometrySettings(points=150, centres=[8], neighbours=[6])
STILL = {"stretch": 0, "shift": 0, "mirror": "", "flip_signs": False}


def test_cached_geometry_is_exact_under_mirrors_turns_and_shifts():
    surface = geometry_of([blob(150, seed) for seed in range(6)], SETTINGS).surface
    augmentation = Augmentation(stretch=0, shift=0.3, mirror="xyz", heading=180, flip_signs=False)
    moved, _ = augmentation(surface, torch.Generator().manual_seed(0))
    fresh = describe(list(moved.points.double().numpy()), SETTINGS).surface
    assert not torch.allclose(moved.planes, surface.planes, atol=0.1)
    torch.testing.assert_close(moved.planes, fresh.planes, rtol=0, atol=1e-3)
    torch.testing.assert_close(moved.spectrum, fresh.spectrum, rtol=0, atol=2e-3)


def test_signs_flip_for_whole_eigenvectors():
    surface = geometry_of([blob(150)] * 4, SETTINGS).surface
    flipped, _ = Augmentation()(surface, torch.Generator().manual_seed(0))
    agreement = (flipped.spectrum * surface.spectrum).mean(1)
    torch.testing.assert_close(agreement.abs(), torch.ones(4, 10))
    assert agreement.min() < 0 < agreement.max()


def test_the_grafted_share_is_the_share_of_points_from_the_shape_before():
    surface = geometry_of([blob(count, count) for count in (150, 149, 60, 148)], SETTINGS).surface
    grafted, shares = Augmentation(**STILL, graft=1)(surface, torch.Generator().manual_seed(0))
    assert 0.1 < shares.max() <= 0.5
    for item, length in enumerate(surface.lengths):
        donor = surface.points[item - 1, : surface.lengths[item - 1]]
        distances, rows = (grafted.points[item, :length, None] - donor).norm(dim=2).min(1)
        foreign = distances < 1e-5
        assert foreign.sum() == (shares[item] * length).round()
        assert torch.equal(
            grafted.spectrum[item, :length][foreign], surface.spectrum[item - 1, rows[foreign]]
        )


def test_it_differs_across_batches_epochs_and_seeds_and_repeats_under_any_workers(tmp_path):
    root = str(write_modelnet(tmp_path, ["a", "b"], count=12))

    def shifts(workers=0, epoch=0, seed=0):
        augmentation = Augmentation(**STILL | {"shift": 1})
        data = ShapeData(
            root=root, batch_size=2, workers=workers, geometry=SETTINGS, augmentation=augmentation
        )
        data.trainer, data.seed = trainer(epoch), seed
        data.setup("fit")
        return torch.cat(
            [batch.geometry.surface.points[:, :40, 0].mean(1) for batch in data.train_dataloader()]
        )

    torch.testing.assert_close(shifts(workers=2), shifts())
    drawn = torch.cat([shifts(), shifts(epoch=1), shifts(seed=1)])
    assert len(drawn) == 30 and drawn.sort().values.diff().min() > 1e-6
