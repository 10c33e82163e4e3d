"""Small files with traits that users of other tools have reported. cases.json has the right results."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest

import pcloud
from pcloud import InputError
from tests.support import TINY_PARTS, TINY_SCENES

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_bytes())
COLUMNS = {"ids2.txt": "id x y z", "semantic_then_instance": "x y z r g b semantic instance"}


def cases(key):
    chosen = [(FOLDER / case["file"], case["right"]) for case in CASES if key in case["right"]]
    return pytest.mark.parametrize(("path", "right"), chosen, ids=[path.name for path, _ in chosen])


@cases("min")
def test_clouds(path, right):
    if "or_refusal" in right:
        with pytest.raises(
            InputError, match=r"ambiguous.*--columns|compressed Gaussian splats.*uncompressed"
        ):
            pcloud.read(path)
        if path.name not in COLUMNS:
            return
    cloud = pcloud.read(path, columns=COLUMNS.get(path.name))
    assert len(cloud) == right["points"]
    assert [cloud.points.min(0).tolist(), cloud.points.max(0).tolist()] == [right["min"], right["max"]]
    assert "colors" not in right or np.allclose(cloud.colors, right["colors"], atol=1e-6)
    assert {name: cloud.fields[name].tolist() for name in right.get("fields", {})} == right.get("fields", {})


@cases("written_descriptor")
def test_descriptors(path, right):
    cloud = pcloud.read(path)
    added = right.get("add_field", {"label": [0] * 4})
    pcloud.write("a.las", replace(cloud, fields=cloud.fields | added))
    (record,) = laspy.read("a.las").header.vlrs.get("ExtraBytesVlr")
    written = {descriptor.format_name(): descriptor for descriptor in record.extra_bytes_structs}
    for name, values in right["written_descriptor"].items():
        assert {key: getattr(written[name], key)[0] for key in values} == values


@cases("classes")
def test_datasets(path, right, command):
    named = []
    if "or_refusal" in right:
        assert "ambiguous" in (refusal := command("info", path, status=2).err) and "--columns" in refusal
        named = ["--columns", COLUMNS[path.name]]
    facts = json.loads(command("info", path, *named, "--json").out)
    assert sum(facts.get("scenes", facts.get("shapes")).values()) == right.get("scenes", right.get("files"))
    classes = facts.get("parts", facts.get("classes")).values()
    assert {own["name"]: own["points"] for own in classes} == right["classes"]


@pytest.mark.parametrize("name", ["pointcept", "annotations"])
def test_other_layouts_train_and_score(name, command):
    data = ["--data.name=scenes", f"--data.root={FOLDER / name}"]
    assert "Inputs: coordinates, colors" in command(*TINY_SCENES, *data, "--data.steps=2", "--out=run").err
    assert json.loads(command("eval", "score", "run", data[1], "--json").out)["points"] == 60


def test_a_run_remembers_its_columns(command):
    name = "semantic_then_instance"
    data = ["--data.name=labelled-files", f"--data.root={FOLDER / name}", "--columns", COLUMNS[name]]
    assert "field semantic: 0, 1" in command(*TINY_PARTS, *data, "--trainer.max_epochs=1", "--out=run").err
    command("eval", "score", "run", data[1])
    command("predict", "run", FOLDER / "ids2.txt", "--columns=id,x,y,z", "-o", "a.csv")
    assert pcloud.read("a.csv").fields["id"].tolist() == [101, 205, 102, 310]


def test_pointcept_scenes_are_single_inputs_and_need_no_test_labels(command, scene_run):
    shutil.copytree(FOLDER / "pointcept", "data")
    shutil.copytree("data/val/scene3", "data/test/scene4", ignore=shutil.ignore_patterns("segment.npy"))
    assert json.loads(command("info", "data", "--json").out)["ignored"] == ["test/scene4/coord.npy"]
    assert len(json.loads(command("predict", scene_run, "data", "--json").out)["results"]) == 5
    assert pcloud.read("data/test/scene4").colors.shape == (60, 3)


@cases("refusal")
def test_configs(path, right, command):
    refusal = command("train", "--config", path, status=2).err
    assert path.name in refusal and "'trainer'" in refusal
