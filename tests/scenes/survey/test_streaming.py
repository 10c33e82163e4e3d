"""`pcloud predict` on LAS surveys: tiles, neighbours, set-aside rows and deliverables."""

import json
from pathlib import Path

import laspy
import numpy as np
import pytest
import rasterio

import pcloud
from pcloud.io import las_stream
from pcloud.scenes.report import pictures
from pcloud.scenes.survey import answers, tasks
from tests.scenes.survey.surveys import CORNER, PREDICT, TILED, contents, town, write_parts, write_survey

FOOT = 0.3048


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(las_stream, "BLOCK_POINTS", 700)
    monkeypatch.setattr(tasks, "BLOCK_POINTS", 700)
    monkeypatch.setattr(answers, "BLOCK", 700)


def band(path):
    with rasterio.open(path) as raster:
        return raster.read(1, masked=True).filled(np.nan)


def entries(printed):
    return json.loads(printed.out)["results"]


def test_eight_files_get_the_labels_and_rasters_of_the_whole(command, monkeypatch):
    table = town()
    write_survey("whole.laz", table)
    parts = write_parts("parts", table, 4, 2)
    sizes = []
    gather = tasks._gather
    monkeypatch.setattr(tasks, "_gather", lambda *given: sizes.append(given[1].tile.points) or gather(*given))
    command(*TILED, "whole.laz", "-o", "out.laz", "--height", "--dsm=whole.tif", "--picture=whole.png")
    assert len(sizes) > 2 and max(sizes) <= pcloud.load("lidarhd").tile_points(0.004)
    found = entries(command(*TILED, "parts", "-o", "out", "--height", "--dsm=parts.tif", "--json"))
    whole = laspy.read("out.laz")
    for part, entry in enumerate(found):
        written = laspy.read(f"out/{part}.laz")
        for name in ("classification", "label", "confidence", "height_above_ground"):
            np.testing.assert_allclose(written[name], np.asarray(whole[name])[parts == part], atol=1e-4)
        assert all(row["points"] == (written.label == row["label"]).sum() for row in entry["classes"])
    np.testing.assert_array_equal(band("parts.tif"), band("whole.tif"))
    assert np.isfinite(band("whole.tif")).all() and not list(Path().rglob(".*"))


def test_copies_and_other_coordinate_systems_borrow_no_points(command):
    table = town(2)
    write_survey("in/a.laz", table)
    write_survey("in/b.laz", np.add(table, [0.1, 0.1, 3, 0]))
    write_survey("in/c.laz", np.add(table, [48, 0, 0, 0]), "EPSG:32632")
    write_survey("in/d.laz", np.add(table, [900, 0, 0, 0]))
    assert command(*PREDICT, "in", "-o", "out").err.count("same ground") == 2
    model = pcloud.load("lidarhd")
    for name in "abcd":
        expected = model.predict(pcloud.read(f"in/{name}.laz"), votes=1)
        np.testing.assert_array_equal(laspy.read(f"out/{name}.laz").label, expected.labels)
    assert "different coordinate systems" in command(*PREDICT, "in", "--dtm=a.tif", status=2).err


@pytest.mark.parametrize("zeros", [1, 2])
def test_rows_that_are_set_aside_or_kept_are_as_in_memory(command, zeros):
    table = town(2) - [*CORNER, 0]
    table[[5, 1500][:zeros], :3] = 0  # in two blocks
    classes = np.ones(len(table), np.uint8)
    classes[[10, 11, 900, 901, 902]] = [7, 18, 9, 9, 17]
    write_survey("a.laz", table, classification=classes, withheld=np.isin(range(len(table)), [20, 901]))
    options = (*PREDICT, "a.laz", "--keep=9,17", "--height", "--json", "-o")
    printed = command(*options, "b.laz")
    (entry,) = entries(printed)
    assert entry["set_aside"] == {"withheld": 2, "noise": 2} | ({"no_returns": 2} if zeros > 1 else {})
    assert "2 withheld" in printed.err and {"label": 9, "name": "water", "points": 2} in entry["classes"]
    assert entries(command(*options, "b.npz"))[0] | {"out": "b.laz", "fields": entry["fields"]} == entry

    streamed = pcloud.read("b.laz").fields
    for name in ("label", "confidence", "height_above_ground"):
        np.testing.assert_allclose(streamed[name], pcloud.read("b.npz").fields[name], atol=1e-4)
    assert streamed["label"][[10, 11, 20, 900, 901, 902]].tolist() == [7, 18, -1, 9, 9, 17]
    np.testing.assert_array_equal(streamed["classification"], abs(streamed["label"]))


def test_feet_give_the_labels_of_metres_and_deliverables_in_feet(command):
    table = town(2) - [*CORNER, 0]
    write_survey("metres.laz", table)
    write_survey("feet.laz", table / [FOOT, FOOT, FOOT, 1], "EPSG:2222")
    for name in ("metres", "feet"):
        printed = command(*PREDICT, f"{name}.laz", "-o", "out", "--height", f"--dtm={name}.tif", "--json")
    assert "0.3048 m" in printed.err
    assert entries(printed)[0]["metres_per_unit"] == {"horizontal": FOOT, "vertical": FOOT}
    metres = laspy.read("out/metres.laz")
    feet = laspy.read("out/feet.laz")
    assert np.mean(metres.label == feet.label) > 0.95
    assert feet.height_above_ground.max() * FOOT == pytest.approx(metres.height_above_ground.max(), abs=0.2)
    with rasterio.open("feet.tif") as raster:
        assert raster.crs.to_epsg() == 2222 and raster.res[0] == pytest.approx(1 / FOOT)
    assert np.nanmedian(abs(band("feet.tif")[:, :48] * FOOT - band("metres.tif"))) < 0.05


def test_one_mosaic_covers_files_that_stream_and_files_that_do_not(command):
    table = town(2)
    write_survey("a.laz", table)
    np.save("b.npy", table[:, :3] + [24, 0, 50])
    command(*PREDICT, "a.laz", "--dsm=a.tif", "--resolution=2")
    assert "rasters get none" in command(*PREDICT, "b.npy", "--dsm=b.tif", "--resolution=2").err
    printed = command(*PREDICT, "a.laz", "b.npy", "--dsm=both.tif", "--resolution=2")
    assert "No coordinate system is known for b.npy" in printed.err
    both = band("both.tif")
    np.testing.assert_array_equal(both[:, :12], band("a.tif")[:, :12])
    np.testing.assert_array_equal(both[:, 24:], band("b.tif")[:, 12:])


def test_a_bad_file_is_refused_and_the_others_are_written_in_place(command):
    table = town(1)
    write_survey("in/good.laz", table)
    write_survey("in/withheld.laz", table + 500, withheld=np.ones(len(table), bool))
    whole = Path("in/good.laz").read_bytes()
    Path("in/cut.laz").write_bytes(whole[:-2000])
    Path("in/spoilt.laz").write_bytes(whole[:-4000] + b"\xff" * 3000 + whole[-1000:])
    printed = command(*PREDICT, "in", "-o", "in", "--overwrite", "--json", "--picture=a.png", status=2)
    assert [(entry["file"], entry["skipped"]) for entry in entries(printed)] == [
        ("in/good.laz", 0),
        ("in/withheld.laz", len(table)),
    ]
    assert "pcloud: in/spoilt.laz: it is" in printed.err and "pcloud: in/cut.laz: " in printed.err
    assert laspy.read("in/good.laz").label.min() > 0 and len(contents("in")) == 4
    before = contents("in")
    printed = command(*PREDICT, "in/good.laz", "-o", "new/", "--field=label", status=2)
    assert "has a field" in printed.err and contents("in") == before and not list(Path().rglob(".*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lidarhd --dtm=taken.tif -o out.laz", "taken.tif exists"),
        ("lidarhd --dtm=a.png", "must end in .tif"),
        ("lidarhd --dtm=a.tif --chm=./a.tif", "one file"),
        ("lidarhd --resolution=2", "add --dtm"),
        ("lidarhd --height", "add -o"),
        ("lidarhd --height -o a.label", "has none"),
        ("lidarhd --keep=water", "a list of ids"),
        ("lidarhd --keep=-1", "never negative"),
        ("lidarhd --workers=2 --scheduler=tcp://127.0.0.1:1", "only one"),
        ("semantickitti --dtm=a.tif", "labels the ground"),
        ("semantickitti --height -o out.laz", "labels the ground"),
    ],
)
def test_options_are_refused_before_any_work(command, arguments, message):
    write_survey("a.laz", town(1))
    Path("taken.tif").touch()
    assert message in command("predict", *arguments.split(), "a.laz", status=2).err
    assert sorted(contents(".")) == ["a.laz", "taken.tif"]


def test_a_files_margin_does_not_cover_what_another_has_measured(command):
    table = town(2)
    np.save("a.npy", table[:, :3])
    x, y = (table[:, :2] - table[:, :2].min(axis=0)).T
    np.save("b.npy", table[np.abs(x - 2 * y) < 6, :3])  # a strip from corner to corner
    command(*PREDICT, "a.npy", "--dsm=a.tif", "--resolution=2")
    command(*PREDICT, "a.npy", "b.npy", "--dsm=both.tif", "--resolution=2")
    assert np.mean(band("both.tif") == band("a.tif")) > 0.8


@pytest.mark.parametrize("out", ["b.ply", "b.laz"])
def test_withheld_points_are_not_drawn(command, monkeypatch, out):
    table = town(1)
    withheld = np.arange(2 * len(table)) >= len(table)
    write_survey("a.laz", np.vstack([table, table + np.array([0, 0, 50, 0])]), withheld=withheld)
    drawn = []
    monkeypatch.setattr(pictures, "top_view", lambda points, *_: drawn.append(points))
    command(*PREDICT, "a.laz", "-o", out, "--picture=a.png")
    np.testing.assert_allclose(np.sort(drawn[0][:, 2]), np.sort(table[:, 2]), atol=0.01)
