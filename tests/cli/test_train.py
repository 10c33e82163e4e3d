import csv
import json
import shutil
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import pytest
import torch
from filelock import FileLock
from lightning.pytorch.callbacks import Timer
from safetensors.torch import load_file

import pcloud
from pcloud.cli import main
from pcloud.shapes.task import ShapeClassification
from tests.support import TINY, assert_same_weights, blob, write_modelnet


def metrics(folder):
    with Path(folder, "metrics.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def test_a_run_learns_and_leaves_everything_in_one_folder(tiny_run):
    left = {path.name for path in tiny_run.iterdir()}
    assert left >= {"config.yaml", "metrics.csv", "curves.png", "last.ckpt", "model.safetensors"}
    history = metrics(tiny_run)
    assert [row["epoch"] for row in history] == [1, 2, 3] and history[-1]["val_accuracy"] > 0.4
    training = pcloud.load(tiny_run).training
    assert training["val_loss"] == min(row["val_loss"] for row in history)
    assert str(tiny_run) not in json.dumps(training)


def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(tiny_run, command, monkeypatch):
    step = ShapeClassification.training_step

    def failing(task, batch, index):
        if (task.current_epoch, index) == (1, 4):
            raise MemoryError
        return step(task, batch, index)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(ShapeClassification, "training_step", failing)
        main(TINY)
    assert len(metrics("runs/demo")) == 1
    assert "Resuming in runs/demo" in command(*TINY).err
    assert_same_weights("runs/demo", tiny_run)
    assert [row["val_loss"] for row in metrics("runs/demo")] == [row["val_loss"] for row in metrics(tiny_run)]


def test_a_time_limit_stops_between_epochs_and_the_run_goes_on_from_there(tiny_run, command, monkeypatch):
    with monkeypatch.context() as patch:
        step, clock = ShapeClassification.training_step, []
        patch.setattr(ShapeClassification, "training_step", lambda *given: clock.append(1) or step(*given))
        patch.setattr(Timer, "time_elapsed", lambda *stage: len(clock))
        assert "Stopped after epoch 1" in command(*TINY, "--trainer.max_time=00:00:00:03").err
    command(*TINY)
    assert_same_weights("runs/demo", tiny_run)


@pytest.mark.parametrize("end", ["--trainer.max_epochs=3", "--trainer.max_steps=5"])
def test_the_last_weights_are_always_validated(command, end):
    command(*TINY, end, "--trainer.limit_train_batches=2", "--trainer.check_val_every_n_epoch=2")
    with Path("runs/demo/metrics.csv").open() as file:
        assert [bool(row["val_loss"]) for row in csv.DictReader(file)] == [False, True, True]


def test_a_deleted_model_is_written_again_from_the_checkpoint(tiny_run, command):
    shutil.copytree(tiny_run, "runs/demo", ignore=shutil.ignore_patterns("model.*"))
    command(*TINY)
    assert pcloud.load("runs/demo").training["epoch"] == 3


def test_faiss_trains_and_predicts_to_the_same_result(tiny_run, command, monkeypatch):
    indexes, make = [], faiss.IndexFlatL2
    monkeypatch.setattr(faiss, "IndexFlatL2", lambda width: indexes.append(width) or make(width))
    command(*TINY, "--data.geometry.backend=faiss", "--out=with-faiss")
    assert_same_weights("with-faiss", tiny_run)
    indexes.clear()
    assert np.array_equal(*(pcloud.load(run).predict(blob(200)).scores for run in ("with-faiss", tiny_run)))
    assert indexes


def test_a_finished_run_is_left_alone_and_other_settings_never_overwrite_it(tiny_run, command):
    shutil.copytree(tiny_run, "runs/demo")
    result = json.loads(command("train", "--config=runs/demo/config.yaml", "--out=runs/demo", "--json").out)
    assert result["model"] == "runs/demo/model.safetensors"
    assert "other seed_everything" in command(*TINY, "--seed_everything=1", "--out=runs/demo", status=2).err
    assert "runs/demo-2" in command(*TINY, "--seed_everything=1").out
    assert_same_weights("runs/demo", tiny_run)
    weights = [load_file(f"runs/{name}/model.safetensors")["head.2.weight"] for name in ("demo", "demo-2")]
    assert not torch.equal(*weights)


def test_a_busy_folder_is_refused(tiny_run, command):
    shutil.copytree(tiny_run, "run")
    with FileLock("run/.lock-0"):
        assert "another process" in command(*TINY, "--out=run", status=2).err


def test_training_reads_no_test_shape_and_takes_batches_of_one(tmp_path, command):
    root = write_modelnet(tmp_path / "data", ["a", "b"])
    (root / "ply_data_test0.h5").unlink()
    arguments = [*TINY, "--data.name=modelnet40", f"--data.root={root}", "--data.batch_size=1", "--out=run"]
    command(*arguments, "--trainer.enable_progress_bar=true")
    assert pcloud.load("run").names == {0: "a", 1: "b"}
    write_modelnet(root, ["a", "b"], count=8)
    assert "other data" in command(*arguments, status=2).err


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config=nothing", "one of ablation, airborne"),
        ("--data.name=modelnet40", "modelnet.cs.princeton.edu"),
        ("--data.colour=red", "data.colour"),
        ("--data.batch_size=many", "batch_size"),
        ("--data.geometry.k=0", "geometry.k must be"),
        ("--data.early_centres=[4,2]", "one number for each stage"),
        ("--trainer.precision=64", "trainer.precision"),
        ("--trainer.max_epochs=-1", "needs an end"),
        ("--trainer.check_val_every_n_epoch=0", "check_val_every_n_epoch must be"),
        ("--trainer.limit_train_batches=0.001", "limit_train_batches"),
        ("--model.network.attention=magic", "choose one of softmax"),
        ("--model.optimisation.learning_rate=1e30", "loss is not finite"),
    ],
)
def test_bad_settings_end_in_one_line(command, argument, message):
    printed = command(*TINY, argument, status=2)
    assert printed.out == "" and message in printed.err.splitlines()[-1]


def test_a_config_with_relations_trains_with_kmip_and_says_that_they_are_off(command):
    printed = command(*TINY, "--trainer.max_epochs=1", "--model.network.attention=kmip")
    assert "relations are off" in printed.err and not pcloud.load("runs/demo").network.settings.relations


def test_only_training_steps_are_compiled_and_a_run_resumes_without(command, monkeypatch):
    calls = []

    def backend(graph, inputs):
        return lambda *values: calls.append(torch.is_grad_enabled()) or graph(*values)

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    short = [*TINY, "--trainer.max_epochs=1", "--trainer.limit_train_batches=3"]
    assert "Compiling" in command(*short, "--compile=true").err
    assert len(calls) >= 4 and all(calls)
    assert "Resuming in runs/demo:" in command(*short).err
    torch.compiler.reset()


def test_training_goes_on_without_a_compiler(tiny_run, command, monkeypatch):
    def backend(graph, inputs):
        raise OSError("no C++ compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    assert "Training without --compile" in command(*TINY, "--compile=true").err
    assert_same_weights("runs/demo", tiny_run)
