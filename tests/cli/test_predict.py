import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import pcloud
from tests.support import CUBE, blob


def test_it_agrees_with_python_and_carries_on_past_a_bad_file(tiny_run, command):
    np.save("a.npy", np.vstack([blob(99), [np.nan] * 3]))
    np.save("holes.npy", np.full((4, 3), np.nan))
    Path("cube.off").write_text(CUBE)
    printed = command("predict", tiny_run, "a.npy", "--json", "holes.npy", "cube.off", status=2)
    result, model = json.loads(printed.out), pcloud.load(tiny_run)
    for answer, file in zip(result["results"], ["a.npy", "cube.off"], strict=True):
        expected = model.predict(pcloud.read(file))
        assert (answer["file"], answer["name"], answer["score"]) == (
            file,
            expected.name,
            pytest.approx(expected.scores.max(), abs=1e-6),
        )
    assert [entry["file"] for entry in result["refused"]] == ["holes.npy"]
    assert "a.npy: skipped 1 of 100" in printed.err and "holes.npy: none of the 4" in printed.err


def test_file_names_stay_text_and_nothing_is_overwritten_unasked(tiny_run, command):
    name = "=1+1 [red]\x1b[2J.off"
    Path(name).write_text(CUBE)
    assert r"=1+1 [red]\x1b[2J.off" in command("predict", tiny_run, name, "-o", "out.csv").out
    with Path("out.csv").open() as file:
        assert next(csv.DictReader(file))["file"] == f"'{name}"
    assert "--overwrite" in command("predict", tiny_run, name, "-o", "out.csv", status=2).err
    command("predict", tiny_run, name, "-o", "out.csv", "--overwrite")


def test_a_picture_holds_the_first_answers_and_is_not_replaced_unasked(tiny_run, command, monkeypatch):
    monkeypatch.setattr("pcloud.cli.predict.PICTURED", 2)
    for name in ("$\\oops{$.off", "b.off", "c.off"):
        Path(name).write_text(CUBE)
    printed = command("predict", tiny_run, "*.off", "--picture", "a.png", "--json")
    assert len(json.loads(printed.out)["results"]) == 3 and "the first 2 of 3" in printed.err
    assert imread("a.png").std() > 0
    printed = command("predict", tiny_run, ".", "--picture", "a.png", status=2)
    assert printed.out == "" and "a.png exists" in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["guess"], "invalid choice"),
        (["predict", "modelnet40"], "required"),
        (["predict", "resnet", "a.off"], "no such model"),
        (["predict", "modelnet40", "a.off"], "a.off: No such file"),
        (["predict", "modelnet40", "a.off", "--up=w"], "--up is 'w'"),
        (["predict", "modelnet40", "a.off", "-o", "a.off"], ".csv or .json"),
        (["predict", "modelnet40", "*.off"], "matches none"),
        (["predict", "modelnet40", "a.off", "--category=Chair"], "--category is for segmenters"),
        (["predict", "modelnet40", "a.off", "--picture=a.off"], "must end in one of .png"),
    ],
)
def test_a_refusal_is_one_line(command, arguments, message):
    printed = command(*arguments, status=2)
    assert printed.out == "" and printed.err.count("\n") == 1 and message in printed.err


@pytest.mark.parametrize("words", [[], ["predict"], ["view"], ["eval", "score"]])
def test_help_does_not_import_torch(words):
    command = [sys.executable, "-X", "importtime", "-m", "pcloud", *words, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: pcloud" in done.stdout and " torch" not in done.stderr
