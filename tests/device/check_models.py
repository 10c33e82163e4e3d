"""Every kind of model trains and predicts on an accelerator as on the CPU."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from lightning.pytorch.utilities import move_data_to_device

import pcloud
from pcloud.cli.training_config import parse
from pcloud.ops.device import _has_float64
from tests.device.card import DEVICE, bulk_copies
from tests.support import TASKS, blob, write_task_data

VARIANTS = [
    *((name, []) for name in TASKS),
    ("shapes", ["--model.network.attention=grf"]),
    ("scenes", ["--model.network.attention=window"]),
    ("graphs", ["--model.network.attention=grf"]),
    ("dynamics", ["--model.network.local=message", "--model.network.encoding=wire"]),
]


@pytest.fixture(autouse=True, params=["1", "0"], ids=["float64", "no float64"])
def _with_and_without_float64(request, monkeypatch):
    monkeypatch.setenv("STAND_IN_FLOAT64", request.param)
    _has_float64.cache_clear()
    yield
    _has_float64.cache_clear()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, filmed):
    return write_task_data(tmp_path_factory.mktemp("tasks"), filmed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "options"), VARIANTS)
def test_a_training_step_gives_the_same_gradients_without_the_host(folder, monkeypatch, name, options):
    monkeypatch.chdir(folder)
    cli, _ = parse([*TASKS[name][1:], *options, "--trainer.accelerator=cpu", "--trainer.precision=32"])
    cli.datamodule.trainer, results = cli.trainer, []
    cli.datamodule.prepare_data()
    cli.datamodule.setup("fit")
    batch = next(iter(cli.datamodule.train_dataloader()))
    for weight in cli.model.parameters():  # some start at zero, and would stop the gradient
        weight.data += torch.randn_like(weight) / 20
    monkeypatch.setattr(type(cli.model), "_log", lambda *_, **__: None)
    for device in ("cpu", DEVICE):
        task, there = deepcopy(cli.model).to(device), move_data_to_device(batch, device)
        for part in task.modules():
            if isinstance(part, torch.nn.Dropout):
                part.p = 0.0
        torch.manual_seed(0)
        with bulk_copies(small=16 * 16) as copied:
            task.training_step(there, 0).backward()
        assert not copied
        results.append(
            torch.cat([each.grad.cpu().flatten() for each in task.parameters() if each.grad is not None])
        )
    assert (results[0] - results[1]).norm() < 0.01 * results[0].norm()


@pytest.mark.parametrize("name", ["modelnet40-invariant", "shapenetpart", "lidarhd"])
def test_labelling(name):
    wanted, found = (pcloud.load(name, device=device).predict(blob(400)) for device in ("cpu", DEVICE))
    np.testing.assert_allclose(found.scores, wanted.scores, atol=2e-3)


def assert_rolls_alike(name, roll):
    """`roll(model, steps)`. A longer rollout must make no more copies."""
    model, counts = pcloud.load(name, device=DEVICE), []
    for steps in (1, 2):
        with bulk_copies() as copied:
            found = roll(model, steps)
        counts.append(len(copied))
    assert counts[0] == counts[1]
    assert np.abs(found - roll(pcloud.load(name), 2)).mean() < 1e-5


def test_a_rollout_of_particles():
    from pcloud.sim import Simulation

    episode = Simulation("valid", particles=1024).episode(0)
    past, script = episode.positions[:16], episode.positions[16:, episode.kinds == 2]
    assert_rolls_alike(
        "tabletop",
        lambda model, steps: model.rollout(past, episode.kinds, script[:steps], features=episode.colors),
    )


def test_a_visual_rollout_from_new_viewpoints(filmed):
    poses = filmed.poses[15, :1].copy()
    poses[:, :3, 3] += 0.05
    assert_rolls_alike(
        "tabletop-visual",
        lambda model, steps: model.rollout(filmed[14:16], filmed.robot[16:][:steps], poses=poses).depths,
    )
