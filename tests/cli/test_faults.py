"""Kills, full disks, damage and divergence in training and recording."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import pcloud
from pcloud.shapes.task import ShapeClassification
from tests.support import TINY, assert_same_weights, full_disk, write_modelnet

KILLED_WHILE_SAVING = """
import os, signal, sys
from lightning import Trainer
from pcloud.cli import main

def save(trainer, path, save=Trainer.save_checkpoint, **options):
    save(trainer, path, **options)
    if trainer.current_epoch == 1:
        os.truncate(path, 1000)
        os.kill(os.getpid(), signal.SIGKILL)

Trainer.save_checkpoint = save
main(sys.argv[1:])
"""


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_killed_while_saving_resumes_and_leaves_no_litter(tiny_run, command):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_SAVING, *TINY], capture_output=True, text=True
    )
    assert killed.returncode == -9 and list(Path("runs/demo").glob(".*.ckpt")), killed.stderr
    assert "Resuming" in command(*TINY).err
    assert_same_weights("runs/demo", tiny_run)
    assert not list(Path("runs/demo").glob(".*.ckpt"))


def test_a_full_disk_stops_a_run_in_one_line_and_it_goes_on_later(tiny_run, command):
    with full_disk((tiny_run / "last.ckpt").stat().st_size - 5000):
        last_line = command(*TINY, status=2).err.splitlines()[-1]
    assert "last.ckpt: File too large" in last_line and "make room" in last_line
    command(*TINY)
    assert_same_weights("runs/demo", tiny_run)


@pytest.mark.parametrize("room", [0.3, 1.5], ids=["for no episode", "for the parts but not for the whole"])
def test_a_full_disk_keeps_the_recorded_episodes(command, room):
    recording = ["simulate", "data", "--particles=512", "--episodes"]
    command(*recording, 1)
    first = pcloud.open_episodes("data/train.h5")[0].positions
    with full_disk(int(room * Path("data/train.h5").stat().st_size)):
        assert "make room" in command(*recording, 2, status=2).err
    kept = pcloud.open_episodes("data/train.h5")
    assert len(kept) == 1 + (room > 1) and (kept[0].positions == first).all()
    del kept
    command(*recording, 2)
    assert len(list(pcloud.open_episodes("data/train.h5"))) == 2


def flip_a_weight(path):
    content = bytearray(path.read_bytes())
    weights = torch.load(path)["state_dict"]["network.head.2.weight"]
    content[content.index(weights.numpy().tobytes())] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_weight, lambda path: path.write_bytes(path.read_bytes()[:1000])])
def test_a_damaged_checkpoint_is_restored_from_its_spare(tiny_run, command, damage):
    shutil.copytree(tiny_run, "run")
    damage(Path("run/last.ckpt"))
    assert "restored from spare.ckpt" in command(*TINY, "--out=run").err
    assert_same_weights("run", tiny_run)
    for name in ("last", "spare"):
        damage(Path(f"run/{name}.ckpt"))
    before = contents("run")
    assert "no whole spare" in command(*TINY, "--out=run", status=2).err
    assert contents("run") == before


def test_a_diverged_run_keeps_its_last_good_epoch(command, monkeypatch):
    step = ShapeClassification.training_step

    def diverging(task, batch, index):
        return step(task, batch, index) * (torch.nan if task.current_epoch else 1)

    monkeypatch.setattr(ShapeClassification, "training_step", diverging)
    assert "not finite in epoch 2" in command(*TINY, status=2).err
    kept = torch.load("runs/demo/last.ckpt")
    assert kept["epoch"] == 0 and all(weights.isfinite().all() for weights in kept["state_dict"].values())
    assert pcloud.load("runs/demo").training["epoch"] == 1


def test_a_data_folder_is_only_read(tmp_path, command):
    root = write_modelnet(tmp_path / "data", ["a", "b"])
    before, changed = contents(root), root.stat().st_mtime_ns
    root.chmod(0o555)
    command(*TINY, "--data.name=modelnet40", f"--data.root={root}", "--out=run")
    command("eval", "score", "run", f"--data.root={root}")
    assert contents(root) == before and root.stat().st_mtime_ns == changed
