import pytest
import torch

from pcloud.shapes.datasets.module import ShapeData
from pcloud.shapes.geometry import GeometrySettings
from tests.support import trainer


@pytest.fixture(scope="module")
def data():
    geometry = GeometrySettings(points=32, centres=[12], neighbours=[4])
    data = ShapeData("generated", geometry=geometry, early_centres=[5], early_share=0.75)
    data.setup("fit")
    return data


def test_only_the_early_training_epochs_have_fewer_centres(data):
    def centres(loader):
        return next(iter(loader)).geometry.stages[0].centres.shape[1]

    for epoch, expected in enumerate([5, 5, 5, 12]):
        data.trainer = trainer(epoch)
        assert (centres(data.train_dataloader()), centres(data.val_dataloader())) == (expected, 12)


def test_processes_take_equal_steps_and_validate_each_shape_once(data):
    trained, validated = [], []
    for rank in range(7):
        data.trainer = trainer(rank=rank, processes=7)
        trained.append(data.train_dataloader().dataset.rows)
        validated.append(data.val_dataloader().dataset.rows)
    assert len(set(map(len, trained))) == 1 and len(torch.cat(trained).unique()) == 7 * len(trained[0])
    assert len(data.validation_rows) % 7 and sorted(torch.cat(validated).tolist()) == data.rows[1]
