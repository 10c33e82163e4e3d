import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import pcloud
from tests.support import CUBE, blob


@pytest.fixture(scope="module")
def model(segmenter_run):
    return pcloud.load(segmenter_run)


@pytest.fixture
def scan():
    """scan.npz: at map coordinates, with a hole, colours and a field."""
    points = np.vstack([[np.nan] * 3, blob(99) + np.array([5e5, 6e6, 100])])
    cloud = pcloud.PointCloud(points, np.ones((100, 3)), fields={"intensity": np.arange(100)})
    pcloud.write("scan.npz", cloud)
    return cloud


@pytest.mark.parametrize("up", [None, "x"])
def test_the_output_is_the_input_with_pythons_labels(segmenter_run, model, scan, command, up):
    printed = command(
        "predict", segmenter_run, "scan.npz", "-o", "out.npz", "--json", *[f"--up={up}"] * bool(up)
    )
    (entry,), written, expected = (
        json.loads(printed.out)["results"],
        pcloud.read("out.npz"),
        model.predict(scan, up=up),
    )
    np.testing.assert_array_equal(written.points, scan.points)
    np.testing.assert_array_equal(written.colors, scan.colors)
    np.testing.assert_array_equal(written.fields["intensity"], scan.fields["intensity"])
    np.testing.assert_array_equal(written.fields["label"], expected.labels)
    np.testing.assert_array_equal(written.fields["confidence"], expected.scores.max(axis=1))
    assert (entry["category"], entry["inferred"], entry["skipped"]) == (expected.category, True, 1)
    assert {part["label"]: part["points"] for part in entry["parts"]} == {
        part: (expected.labels == part).sum() for part in model.categories[expected.category]
    }


def test_the_table_says_whether_the_category_was_inferred(segmenter_run, model, scan, command):
    assert f"{model.predict(scan).category} (inferred)" in command("predict", segmenter_run, "scan.npz").out
    category = list(model.categories)[-1]
    table = command("predict", segmenter_run, "scan.npz", "--category", category.upper()).out
    assert category in table and "inferred" not in table
    labels, counts = np.unique(model.predict(scan, category).labels[1:], return_counts=True)
    assert [row.split()[-3:-1] for row in table.splitlines()[2:]] == np.stack([labels, counts], 1).astype(
        str
    ).tolist()


def test_a_folder_with_a_bad_file(segmenter_run, command):
    Path("in/deep").mkdir(parents=True)
    Path("in/bad.off").write_text(CUBE[:40])
    Path("in/deep/$\\oops{$.off").write_text(CUBE)
    pcloud.write("in/scan.laz", pcloud.PointCloud(blob(50)))
    printed = command("predict", segmenter_run, "in", "-o", "out", "--picture", "a.png", "--json", status=2)
    result = json.loads(printed.out)
    assert [entry["file"] for entry in result["refused"]] == ["in/bad.off"]
    assert [entry["out"] for entry in result["results"]] == ["out/deep/$\\oops{$.ply", "out/scan.laz"]
    mesh, scan = (pcloud.read(entry["out"]) for entry in result["results"])
    assert (len(mesh.faces), len(mesh.fields["label"]), len(scan.fields["label"])) == (12, 8, 50)
    assert imread("a.png").std() > 0


def test_what_a_format_cannot_hold_is_named_in_one_plain_line(segmenter_run, command):
    Path("a\x1b.off").write_text(CUBE)
    warning, _ = command("predict", segmenter_run, ".", "-o", "out", "--format=PCD").err.splitlines()
    assert warning.startswith(r"out/a\x1b.pcd: ") and "faces" in warning
    assert len(pcloud.read("out/a\x1b.pcd").fields["label"]) == 8


def test_nothing_is_written_if_one_output_exists(segmenter_run, scan, command):
    Path("cube.off").write_text(CUBE)
    before = Path("scan.npz").read_bytes()
    for arguments in (["scan.npz", "-o", "scan.npz"], ["cube.off", "scan.npz", "-o", "."]):
        printed = command("predict", segmenter_run, *arguments, status=2)
        assert printed.out == "" and "scan.npz exists" in printed.err
    assert Path("scan.npz").read_bytes() == before and not Path("cube.ply").exists()
    command("predict", segmenter_run, "scan.npz", "-o", "scan.npz", "--overwrite")
    assert set(pcloud.read("scan.npz").fields) == {"intensity", "label", "confidence"}


@pytest.mark.parametrize(
    ("own", "flags", "added"),
    [
        (["Label"], [], ["predicted", "predicted_confidence"]),
        (["confidence", "predicted"], [], ["predicted2", "predicted2_confidence"]),
        (["label"], ["--field=part"], ["part", "part_confidence"]),
    ],
)
def test_the_inputs_fields_are_never_replaced(segmenter_run, command, own, flags, added):
    pcloud.write("a.npz", pcloud.PointCloud(blob(9), fields=dict.fromkeys(own, np.full(9, 77))))
    printed = command("predict", segmenter_run, "a.npz", "-o", "b.npz", "--json", *flags)
    fields = pcloud.read("b.npz").fields
    assert set(fields) == {*own, *added} and all((fields[name] == 77).all() for name in own)
    assert json.loads(printed.out)["results"][0]["fields"] == added


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--category=teapot"], "'teapot'; choose one of"),
        (["--top=2"], "--top is for classifiers"),
        (["--format=ply"], "add -o"),
        (["-o", "out", "--format=off"], "--format is 'off'"),
        (["-o", "out", "--field=two words"], "--field is 'two words'"),
        (["-o", "out", "--field=intensity"], "scan.npz: it has a field intensity already"),
    ],
)
def test_a_refusal_is_one_line(segmenter_run, scan, command, flags, message):
    printed = command("predict", segmenter_run, "scan.npz", *flags, status=2)
    assert printed.out == "" and printed.err.count("\n") == 1 and message in printed.err
    assert not Path("out").exists()
