import json
import shutil
from pathlib import Path

import numpy as np

import pcloud
from pcloud import PointCloud
from tests.support import blob, write_modelnet


def facts(command, *arguments):
    return json.loads(command("info", *arguments, "--json").out)


def test_a_file(command):
    points = np.array([[5e5, 6e6 + 0.125, 1], [np.nan, 0, 0], [1, 2, 3]])
    pcloud.write("a.npz", PointCloud(points, fields={"[b]\x1b": np.array([np.nan, 2, 5])}))
    found = facts(command, "a.npz")
    assert (found["points"], found["finite"], found["min"], found["colors"]) == (3, 2, [1, 2, 1], False)
    assert found["fields"] == {"[b]\x1b": {"type": "float64", "min": 2, "max": 5}}
    printed = command("info", "a.npz").out
    assert "6000000.125" in printed and "[b]\\x1b" in printed


def test_a_model(command, segmenter_run):
    found = facts(command, "modelnet40")
    assert (found["task"], found["up"], len(found["classes"])) == ("classify", "z", 40)
    assert facts(command, segmenter_run)["categories"]["Table"] == [6, 7]
    assert "table_leg" in command("info", segmenter_run / "model.safetensors").out


def test_datasets_are_recognised(command):
    shutil.make_archive("public", "zip", write_modelnet(Path("public"), ["a", "b"]))
    found = facts(command, "public.zip")
    assert (found["name"], found["classes"]) == ("modelnet40", {"a": 6, "b": 6})

    for item in range(4):
        pcloud.write(f"shapes/{'ab'[item % 2]}/{item}.las", PointCloud(blob(9, item)))
        pcloud.write(f"parts/{item}.ply", PointCloud(blob(3, item), fields={"label": np.array([4, 9, -1])}))
    found = facts(command, "shapes")
    assert (found["name"], found["shapes"]) == ("class-folders", {"train": 2, "test": 2})
    found = facts(command, "parts")
    assert found["parts"]["9"] == {"name": "9", "points": 4} and found["unlabelled_points"] == 4


def test_refusals(command):
    Path("empty").mkdir()
    assert "a folder for each class" in command("info", "empty", status=2).err
    assert "nothing.ply" in command("info", "nothing.ply", status=2).err
