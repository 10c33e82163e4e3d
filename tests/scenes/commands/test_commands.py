import json
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from matplotlib.image import imread

import pcloud
from pcloud.core.datasets.source import Source
from pcloud.core.model_file import ModelFile
from pcloud.io import WRITABLE
from pcloud.scenes.commands.units import doubt_about_units
from pcloud.scenes.datasets.generated import generate_scene


@pytest.fixture(scope="module")
def model(scene_run):
    return pcloud.load(scene_run)


@pytest.fixture(scope="module")
def scene():
    """A scene that the model has not met, at map coordinates, with its truth as the classification."""
    cloud, labels = generate_scene(50)
    fields = {"intensity": np.uint16(cloud.fields["intensity"] * 1000), "classification": np.uint8(labels)}
    return pcloud.PointCloud((cloud.points + np.array([5e5, 6e6, 100])).round(3), fields=fields)


def write_old_las(path, cloud, wkt=None):
    """Point format 3, whose classification has five bits."""
    las = laspy.create(point_format=3, file_version="1.2")
    las.header.offsets, las.header.scales = [5e5, 6e6, 0], [0.001] * 3
    las.xyz, las.intensity = cloud.points, cloud.fields["intensity"]
    las.classification, las.withheld = cloud.fields["classification"], np.arange(len(cloud)) % 2
    las.vlrs.extend([WktCoordinateSystemVlr(wkt)] if wkt else [])
    las.write(path)


def entry_of(printed):
    return json.loads(printed.out)["results"][0]


def test_score_of_the_test_scenes(scene_run, model, command):
    summary = json.loads(command("eval", "score", scene_run, "--json", "-o", "report").out)
    assert list(summary["per_scene"]) == ["test/scene_8", "test/scene_9"]
    pairs = [(truth, model.predict(cloud).labels) for cloud, truth in map(generate_scene, (8, 9))]
    truth, predicted = np.concatenate(pairs, axis=1)
    assert summary["accuracy"] == pytest.approx(np.mean(truth == predicted))
    tree = ((truth == 5) & (predicted == 5)).sum() / ((truth == 5) | (predicted == 5)).sum()
    assert summary["per_class"]["tree"] == {"label": 5, "points": 2000, "iou": pytest.approx(tree)}
    assert Path(summary["report"]).read_text().count("<img") == 2

    held = json.loads(command("eval", "score", scene_run, "--json", "-o", "report", "--split=validation").out)
    assert [name[:6] for name in held["per_scene"]] == ["train/"]


def test_score_of_own_files_leaves_out_those_met_and_names_unknown_classes(scene_run, scene, command):
    labels = np.where(np.arange(len(scene)) < 9, 64, scene.fields["classification"])
    pcloud.write("data/new.laz", replace(scene, fields={"classification": labels}))
    pcloud.write("data/met.laz", replace(scene, points=scene.points + 1))
    Path("data/classes.txt").write_text("64 <b>hedge\n")
    from_files = ("--data.name=scenes", "--data.root=data")
    file = ModelFile.open(scene_run / "model.safetensors")
    file.training["split"] = {"train": Source("scenes", "data/met.laz").open().fingerprints}
    file.save(Path("own.safetensors"))

    printed = command("eval", "score", "own.safetensors", *from_files)
    assert "<b>hedge (not in the model)" in printed.out and "in 1 test scene of" in printed.out
    assert "lack what the model uses: intensity" in printed.out and "Leaving out 1 of 2" in printed.err
    page = Path("reports/own/report.html").read_text()
    assert "no class for &lt;b&gt;hedge" in page and "<b>" not in page
    assert (
        "hedge" not in command("eval", "score", "own.safetensors", *from_files, "--data.unlabelled=[64]").out
    )
    met = command("eval", "score", "own.safetensors", *from_files, "--data.root=data/met.laz", status=2)
    assert "has seen all" in met.err


@pytest.mark.parametrize("suffix", WRITABLE)
def test_every_format_keeps_the_input_and_gets_pythons_labels(scene_run, model, scene, command, suffix):
    pcloud.write("in.laz", scene)
    given = pcloud.read("in.laz")
    entry = entry_of(command("predict", scene_run, "in.laz", "-o", f"out{suffix}", "--json"))
    written, expected = pcloud.read(f"out{suffix}"), model.predict(given)
    np.testing.assert_array_equal(written.points, given.points)
    np.testing.assert_array_equal(written.fields["label"], expected.labels)
    np.testing.assert_allclose(written.fields["confidence"], expected.scores.max(axis=1), rtol=1e-6)
    if suffix in (".las", ".laz"):
        np.testing.assert_array_equal(laspy.read(f"out{suffix}").classification, expected.labels)
        written.fields["classification"] = written.fields["original_classification"]
    for name, values in given.fields.items():
        np.testing.assert_array_equal(written.fields[name], values)
    assert {row["label"]: row["points"] for row in entry["classes"]} == {
        label: (expected.labels == label).sum() for label in model.names
    }
    assert (entry["missing"], entry["units"]) == ([], None)


def test_no_classification_is_ever_lost(scene_run, scene, command):
    write_old_las("a.las", scene)
    command("predict", scene_run, "a.las", "-o", "b.las")
    command("predict", scene_run, "b.las", "-o", "c.las")
    command("predict", scene_run, "a.las", "-o", "own.las", "--field=guess")
    twice, own = laspy.read("c.las"), laspy.read("own.las")
    np.testing.assert_array_equal(twice.original_classification, scene.fields["classification"])
    np.testing.assert_array_equal(twice.original_classification2[::2], twice.label[::2])
    np.testing.assert_array_equal(twice.classification[1::2], scene.fields["classification"][1::2])
    np.testing.assert_array_equal(twice.withheld, np.arange(len(scene)) % 2)
    np.testing.assert_array_equal(own.classification, scene.fields["classification"])
    np.testing.assert_array_equal(own.guess, twice.label)


def test_ids_that_five_bits_cannot_hold_stay_out_of_the_classification(scene_run, scene, command):
    file = ModelFile.open(scene_run / "model.safetensors")
    replace(file, names={label + 40: name for label, name in file.names.items()}).save(Path("m.safetensors"))
    write_old_las("a.las", scene)
    assert "holds ids up to 31" in command("predict", "m.safetensors", "a.las", "-o", "b.las").err
    written = laspy.read("b.las")
    np.testing.assert_array_equal(written.classification, scene.fields["classification"])
    assert written.label[::2].min() > 40  # the others are withheld


def test_a_label_file_for_a_scan_in_other_units_and_axes(scene_run, model, scene, command):
    points = np.vstack([[np.nan] * 3, scene.points[:, [0, 2, 1]] * [1000, 1000, -1000]])
    np.save("a.npy", points)
    printed = command(
        "predict", scene_run, "a.npy", "-o", "a.label", "--scale=1e-3", "--up=y", "--picture=a.png"
    )
    expected = model.predict(points, up="y", scale=1e-3).labels
    assert np.fromfile("a.label", "<u4").tolist() == [0, *expected[1:]]
    assert "no intensity" in printed.err and "--scale" not in printed.err and "ground" in printed.out
    assert imread("a.png").std() > 0
    printed = command("predict", scene_run, "a.npy", "-o", "out", "--format=label", "--up=y")
    assert "0.001 for millimetres" in printed.err and Path("out/a.label").exists()


def test_the_memory_budget_reaches_the_model(scene_run, model, scene, command, monkeypatch):
    budgets, predict = [], type(model).predict

    def watched(self, cloud, **options):
        budgets.append(options["memory"])
        return predict(self, cloud, **options)

    monkeypatch.setattr(type(model), "predict", watched)
    pcloud.write("a.laz", scene)
    command("predict", scene_run, "a.laz", "--memory=1.5")
    command("eval", "score", scene_run, "--data.name=scenes", "--data.root=a.laz", "--memory=2", "-o", "r")
    assert budgets == [1.5, 2]


def test_degrees_and_another_up_axis_are_noticed(scene):
    assert "degrees" in doubt_about_units(replace(scene, points=scene.points * [1e-5, 1e-5, 1]), 0.4, "z", 1)
    lying = replace(scene, points=scene.points[:, [0, 2, 1]])
    assert "pass --up y" in doubt_about_units(lying, 0.4, "z", None)
    assert doubt_about_units(lying, 0.4, "y", None) is None
    assert doubt_about_units(scene, 0.4, "z", None) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict SCENES a.npy --top=2", "--top is for models of shapes"),
        ("predict SCENES a.npy --category=Chair", "--category is for models of shapes"),
        ("predict SCENES a.npy --scale=0", "above 0"),
        ("predict SCENES a.npy --memory=nan", "above 0"),
        ("predict modelnet40 a.npy --scale=2", "--scale is for models of scenes"),
        ("predict shapenetpart a.npy --memory=2", "--memory is for models of scenes"),
        ("predict shapenetpart a.npy -o a.label", "labelled points go to one of"),
        ("eval invariance SCENES", "use eval score"),
        ("eval score SCENES --rotate", "--rotate is for models of shapes"),
        ("eval score SCENES --data.name=modelnet40", "set --data.name to one of"),
        ("eval score SCENES --data.unlabelled=two", "a list of ids"),
        ("eval score modelnet40 --data.name=lidarhd", "holds scenes"),
        ("eval score modelnet40 --scale=2", "--scale is for models of scenes"),
        ("eval score modelnet40 --data.unlabelled=0", "is for scenes and labelled-files"),
    ],
)
def test_what_does_not_apply_is_refused_in_one_line(scene_run, command, arguments, message):
    np.save("a.npy", np.eye(3))
    printed = command(*(scene_run if word == "SCENES" else word for word in arguments.split()), status=2)
    assert printed.out == "" and printed.err.count("\n") == 1 and message in printed.err


def test_info(scene_run, model, scene, command):
    facts = json.loads(command("info", scene_run, "--json").out)
    assert (facts["task"], facts["inputs"], facts["voxels"]) == (
        "scenes",
        ["intensity"],
        model.geometry.voxels,
    )
    pcloud.write("data/train/a.laz", scene)
    pcloud.write("data/test/b.laz", replace(scene, points=scene.points + 1))
    facts = json.loads(command("info", "data", "--data.name=scenes", "--json").out)
    assert facts["scenes"] == {"train": 1, "validation": 0, "test": 1}
    assert facts["classes"]["6"] == {"name": "building", "points": 2000}
