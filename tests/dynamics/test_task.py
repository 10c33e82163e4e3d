import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import yaml

import pcloud
from pcloud.cli import main
from pcloud.dynamics.datasets.module import EpisodeData
from pcloud.dynamics.task import DynamicsTask
from tests.support import trainer

QUICK = [
    *("train", "--config=dynamics", "--data.root=data", "--trainer.max_epochs=2", "--data.steps=2"),
    *("--model.network.width=16", "--model.network.depth=1", "--data.unroll=[1,2]", "--data.horizon=8"),
]


def falling(seed, dimensions, unit):
    """Thrown particles of any number, under a gravity along y, over a floor. Nothing moves along x."""
    random, time = np.random.default_rng(seed), np.arange(12 + seed % 3)[:, None, None]
    count, gravity = 8 + seed % 4, np.eye(dimensions)[1] * -0.01
    frames = random.random((count, dimensions)) + gravity * time * (time / 2 - 5 * random.random((count, 1)))
    frames[:, 0] = 0
    return frames * unit, np.arange(count) == 0


def write_episodes(dimensions=3, unit=1.0, splits=(("train", 10), ("valid", 2))):
    Path("data").mkdir()
    for split, count in splits:
        with h5py.File(f"data/{split}.h5", "w") as file:
            for number in range(count):
                positions, kinds = falling(number + 100 * (split == "valid"), dimensions, unit)
                file[f"{number:05}/position"], file[f"{number:05}/particle_type"] = positions, np.int32(kinds)


@pytest.mark.parametrize(("dimensions", "unit"), [(3, 1.0), (2, 80.0)])
def test_it_learns_gravity_in_any_unit_and_in_two_dimensions(command, dimensions, unit):
    write_episodes(dimensions, unit)
    options = ["--data.steps=25", "--model.optimisation.learning_rate=0.01", "--data.augmentation.noise=0"]
    result = json.loads(command(*QUICK, *options, "--json").out)
    frames, kinds = falling(500, dimensions, unit)
    future = pcloud.load("runs/dynamics").rollout(frames[:3], kinds, np.zeros((8, 0, dimensions)))
    missed = np.linalg.norm(future[-1] - frames[10], axis=1)[1:].mean() / unit
    assert max(missed, result["val_error"] / unit) < 0.07  # constant velocity misses by 0.36


def test_an_interrupted_run_resumes_to_the_same_weights(command, monkeypatch):
    write_episodes(splits=[("train", 10)])
    step = DynamicsTask.training_step

    def failing(task, batch, index):
        if (task.current_epoch, index) == (1, 1):
            raise MemoryError
        return step(task, batch, index)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(DynamicsTask, "training_step", failing)
        main(QUICK)
    assert "9 episodes in 3-D, 1 held out" in command(*QUICK).err
    command(*QUICK, "--out=whole")
    states = (torch.load(Path(run, "last.ckpt"))["state_dict"] for run in ("runs/dynamics", "whole"))
    torch.testing.assert_close(*states, atol=0, rtol=0)


def test_fine_tuning_starts_from_the_same_rollouts(command):
    write_episodes()
    command(*QUICK, "--out=first", "--trainer.precision=bf16-mixed")
    still = ["--model.optimisation.learning_rate=0", "--model.optimisation.muon_rate=0"]
    command("train", "--init=first", "--data.root=data", "--trainer.max_epochs=1", "--data.steps=1", *still)
    frames, kinds = falling(500, 3, 1.0)
    futures = (
        pcloud.load(run).rollout(frames, kinds, np.zeros((2, 0, 3))) for run in ("first", "runs/dynamics")
    )
    np.testing.assert_array_equal(*futures)


def printed_config(capsys, *words):
    capsys.readouterr()
    with pytest.raises(SystemExit):
        main(["train", *words, "--print_config"])
    return yaml.safe_load(capsys.readouterr().out)


def test_the_printed_config_has_what_init_brings_and_the_command_line_overrules(capsys):
    config = printed_config(capsys, "--init=rope", "--data.root=data", "--data.augmentation.noise=0.2")
    assert (config["model"]["network"]["local"], config["data"]["geometry"]["history"]) == ("message", 5)
    assert {"about": "z", "mirror": "x", "noise": 0.2}.items() <= config["data"]["augmentation"].items()


def test_a_run_from_before_init_brought_its_augmentation_resumes(command):
    write_episodes()
    words = ["train", "--init=rope", "--data.root=data", "--trainer.max_epochs=1", "--data.steps=1"]
    command(*words, "--data.augmentation={about: '', mirror: '', noise: 0.3}")
    config = Path("runs/dynamics/config.yaml")
    config.write_text(config.read_text().replace("# config version: 2\n", ""))
    for _ in range(2):
        assert f"Resuming in {config.parent}:" in command(*words).err


def test_one_file_is_split_whatever_its_name_and_what_never_moves_has_no_error(command):
    Path("data").mkdir()
    pcloud.write_episodes("data/valid.h5", [pcloud.Episode(np.ones((6, 4, 3)), np.zeros(4))] * 10)
    printed = command(*QUICK, "--data.root=data/valid.h5", "--json")
    assert "9 episodes in 3-D, 1 held out" in printed.err
    assert json.loads(printed.out).keys() & {"val_error", "val_drift"} == {"val_drift"}


def test_training_starts_on_fewer_particles_and_fewer_steps():
    write_episodes()
    data = EpisodeData(root="data", particles=8, early_particles=5, early_share=0.5, unroll=(1, 8))
    shapes = []
    for epoch in range(4):
        data.trainer = trainer(epoch)
        shapes.append(tuple(data.training_batch(0).future.shape[1:3]))
    assert shapes == [(1, 5), (2, 5), (4, 8), (8, 8)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data.geometry.history=30"], "no episode has more than the 30 frames"),
        (["--model.network.local=gcn"], "choose one of grf, message, unmasked"),
        (["--data.root=nowhere"], "does not exist"),
        (["--init=modelnet40"], "not a model of dynamics"),
    ],
)
def test_bad_settings_are_refused_in_one_line(command, options, message):
    write_episodes()
    assert message in command(*QUICK, *options, status=2).err.splitlines()[-1]
