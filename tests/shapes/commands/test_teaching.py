"""Distillation and weight averaging, on generated shapes."""

from pathlib import Path

import numpy as np
import pytest
import torch

import pcloud
from pcloud.core import ModelFile
from pcloud.shapes.datasets.generated import generate
from tests.support import TINY, TINY_PARTS


def test_a_student_follows_its_teacher_even_against_the_labels(tiny_run, command):
    teacher = ModelFile.open(tiny_run / "model.safetensors")
    names = list(teacher.names.values())
    teacher.names.update(enumerate(names[1:] + names[:1]))
    teacher.network.output.weight.data *= 10
    teacher.save(Path("misleading.safetensors"))
    command(
        *TINY,
        "--data.teachers=[misleading.safetensors]",
        "--trainer.check_val_every_n_epoch=3",
        "--out=student",
    )
    shapes = generate("test")
    clouds = [shapes.cloud(row) for row in range(0, len(shapes), 4)]
    answers = [
        np.array([result.name for result in pcloud.load(name).predict_many(clouds)])
        for name in ("student", "misleading.safetensors")
    ]
    truth = np.array(shapes.classes)[shapes.labels[::4]]
    assert np.mean(answers[0] == answers[1]) > 0.4 > np.mean(answers[0] == truth)


def test_averaging_moves_the_kept_weights_towards_the_first(tiny_run, command):
    for share in (0, 0.25):
        command(
            *TINY,
            f"--init={tiny_run}",
            "--trainer.max_epochs=1",
            f"--model.averaging={share}",
            f"--out=run{share}",
        )
    first, last, averaged = (
        ModelFile.open(Path(folder, "model.safetensors")).network.output.weight
        for folder in (tiny_run, "run0", "run0.25")
    )
    assert not torch.allclose(first, last)
    torch.testing.assert_close(averaged, 0.25 * first + 0.75 * last, atol=2e-4, rtol=0)  # files hold float16


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*TINY, "--model.averaging=0.5"], "add --init"),
        ([*TINY, "--model.averaging=1"], "model.averaging"),
        ([*TINY_PARTS, "--model.averaging=0.5"], "is for classifiers"),
        ([*TINY, "--data.teachers=[shapenetpart]"], "cannot teach"),
        ([*TINY, "--data.teachers=[modelnet40]"], "does not know the class"),
    ],
)
def test_what_cannot_work_is_refused(command, words, message):
    assert message in command(*words, status=2).err.splitlines()[-1]
