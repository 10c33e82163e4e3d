"""Training on the user's own files, from the command line."""

import json
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch

import pcloud
from pcloud import InputError, PointCloud
from pcloud.core.loading import locate
from pcloud.core.model_file import ModelFile
from pcloud.shapes.datasets.generated import generate_parts
from pcloud.shapes.datasets.shapes import PartScheme
from pcloud.shapes.task import ShapeFineTuning, make_task
from tests.support import TINY, blob

ROOT = Path(__file__).parents[3]
SMALL = [
    "train",
    "--model.network.heads=2",
    *(word for word in TINY if word.startswith(("--data.geometry", "--model.network"))),
]


def write_classes(names, count=5):
    for label, name in enumerate(names):
        for item in range(count):
            points = blob(50, 10 * label + item) * [1, 1, 1 + 9 * label]
            pcloud.write(Path("data", name, f"{item}.{'ply' if item % 2 else 'csv'}"), PointCloud(points))


def test_the_walk_through(command):
    runpy.run_path(ROOT / "examples" / "sample_files.py")
    for line in re.findall(r"^\$ pcloud (.+)", (ROOT / "docs" / "own-data.md").read_text(), re.MULTILINE):
        command(*shlex.split(line))
    assert "torus" in Path("ring.csv").read_text()
    assert json.loads(Path("runs/shapes/score.json").read_text())["accuracy"] > 0.8
    assert json.loads(Path("runs/furniture/score.json").read_text())["instance_miou"] > 0.75
    truth = generate_parts("train").parts[-3]
    assert np.mean(pcloud.read("labelled.las").fields["label"] == truth) > 0.85
    assert Path("labelled.png").read_bytes().startswith(b"\x89PNG")


def test_names_split_and_up_axis_are_stored_and_names_stay_text(command):
    names = ["<b>é", "=1+1", "[red]$x^$"]
    write_classes(names)
    command(*SMALL, "--config=classify", "--data.root=data", "--data.up=y", "--trainer.max_epochs=1")
    model = pcloud.load("runs/classify")
    assert list(model.names.values()) == names and model.up == "y"
    assert {name: len(files) for name, files in model.training["split"].items()} == {
        "train": 9,
        "validation": 3,
    }

    printed = command("eval", "score", "runs/classify", "--data.root=data").out
    assert "on 3 test shapes of class-folders (y up)" in printed and all(name in printed for name in names)
    page = Path("runs/classify/report.html").read_text()
    assert "&lt;b&gt;é" in page and "<b>" not in page
    assert (
        "3 validation"
        in command("eval", "score", "runs/classify", "--data.root=data", "--split=validation").out
    )


def test_a_bad_file_stops_training_before_it_starts(command):
    write_classes("ab")
    Path("data/b/3.ply").write_bytes(Path("data/b/3.ply").read_bytes()[:-9])
    error = command(*SMALL, "--config=classify", "--data.root=data", status=2).err
    assert "3.ply" in error and error.count("\n") == 1 and not Path("runs").exists()


def test_init_brings_its_architecture_and_its_weights_and_is_part_of_the_run(
    command, tiny_run, segmenter_run
):
    write_classes("ab")
    still = [
        "--data.root=data",
        "--trainer.max_epochs=1",
        "--model.optimisation.learning_rate=0",
        "--model.optimisation.muon_rate=0",
    ]
    command("train", "--init", tiny_run, *still)
    old, new = pcloud.load(tiny_run), pcloud.load("runs/classify")
    assert new.geometry == old.geometry and new.names == {0: "a", 1: "b"}
    assert torch.equal(new.network.blocks[0].project_in.weight, old.network.blocks[0].project_in.weight)
    assert str(tiny_run) not in json.dumps(new.training)

    assert "Resuming" in command("train", "--config=runs/classify/config.yaml", "--out=runs/classify").err
    assert "classify-2" in command("train", "--config=classify", "--init", segmenter_run, *still).err
    assert (
        "differs in" in command("train", "--init", tiny_run, *still, "--model.network.width=32", status=2).err
    )


def test_the_command_line_overrules_init_and_a_parents_files_stay_met(command, tiny_run):
    write_classes("ab")
    quick = ["train", "--data.root=data", "--trainer.max_epochs=1"]
    command(*quick, "--init", tiny_run, "--out=first", '--model.network={"dropout": 0.45}')
    first = pcloud.load("first")
    assert (first.network.settings.dropout, first.network.settings.width) == (0.45, 16)
    write_classes("ab", 9)
    command(*quick, "--init=first", "--out=second")
    assert {*first.training["split"]["train"]} < {*pcloud.load("second").training["split"]["train"]}
    assert "Leaving out 14 of 18" in command("eval", "score", "second", "--data.root=data").err
    answers = command("predict", "second", "data/a/0.csv", "-o", "data/a/0.csv", "--overwrite", status=2)
    assert "would replace the input" in answers.err


def test_outputs_are_kept_by_name(tiny_run, segmenter_run):
    old = ModelFile.open(locate(tiny_run))
    new = make_task(["new", "cone"], None, old.network.geometry, old.network.settings).file
    ShapeFineTuning(old).transfer(new, None)
    assert torch.equal(new.network.output.weight[1], old.network.output.weight[2])

    old = ModelFile.open(locate(segmenter_run))
    scheme = PartScheme({5: "table_leg", 9: "new"}, {"Table": [5, 9]})
    new = make_task(["Table"], scheme, old.network.geometry, old.network.settings).file
    ShapeFineTuning(old).transfer(new, None)
    assert torch.equal(new.network.output.bias[0], old.network.output.bias[7])
    assert torch.equal(new.network.category[0], old.network.category[2])
    with pytest.raises(InputError, match="two classes"):
        make_task(["all"], PartScheme({1: "only"}), old.network.geometry)


def test_a_segmenter_predicts_the_datas_own_ids(command):
    for item in range(8):
        points = blob(80, item)
        labels = np.where(points[:, 0] > np.median(points[:, 0]), 300, 7)
        pcloud.write(
            f"data/{item}.ply", PointCloud(points, fields={"part": np.where(np.arange(80) < 9, 0, labels)})
        )
    command(
        *SMALL, "--config=segment", "--data.root=data", "--data.unlabelled=[0]", "--trainer.max_epochs=25"
    )
    assert set(pcloud.load("runs/segment").predict(blob(80, 99)).labels) == {7, 300}
    result = json.loads(command("eval", "score", "runs/segment", "--data.root=data", "--json").out)
    assert set(result["per_part"]) == {"7", "300"} and result["point_accuracy"] > 0.7


def test_parts_without_names_are_not_matched_to_a_parents_by_id():
    old = ModelFile.open(locate("shapenetpart"))
    scheme = PartScheme({label: str(label) for label in range(3)})
    new = make_task(["all"], scheme, old.network.geometry, old.network.settings).file
    fresh = new.network.output.weight.clone()
    ShapeFineTuning(old).transfer(new, None)
    assert torch.equal(new.network.output.weight, fresh)
    assert torch.equal(new.network.point.weight, old.network.point.weight)


@pytest.mark.parametrize(("init", "centres"), [("modelnet40", 80), ("modelnet40-invariant", 64)])
def test_a_run_resumes_after_the_shipped_weights_that_it_began_on_are_replaced(command, init, centres):
    write_classes("ab")
    train = ["train", f"--init={init}", "--data.root=data", "--trainer.max_epochs=1"]
    command(*train, f"--data.geometry.centres=[{centres}]", "--data.geometry.tolerance=5e-05")  # as they were
    config = Path("runs/classify/config.yaml")
    config.write_text("# training data: 0123456789abcdef\n" + config.read_text().partition("\n")[2])
    for again in (
        train,
        [*train, "--out=runs/classify"],
        ["train", f"--config={config}", "--out=runs/classify"],
    ):
        assert "Resuming in runs/classify:" in command(*again).err
    write_classes("ab", 6)
    assert "with other data" in command(*train, "--out=runs/classify", status=2).err


def test_a_runs_config_keeps_what_its_command_line_overruled(command, tiny_run):
    write_classes("ab")
    command("train", "--init", tiny_run, "--data.root=data", "--trainer.max_epochs=1", "--data.geometry.k=9")
    assert "Resuming" in command("train", "--config=runs/classify/config.yaml", "--out=runs/classify").err
