import numpy as np
import pandas as pd
import pytest

import pcloud
from pcloud import InputError
from pcloud.core.datasets.point_labels import read_labels
from tests.support import lattice

RANDOM = np.random.default_rng(0)
COUNT = 200
XYZ = RANDOM.uniform(-20, 20, (COUNT, 3)).round(3)
MAP = (XYZ + np.array([5e5, 4.2e6, 100])).round(3)
IDS = 7 * RANDOM.permutation(COUNT)
RGB = RANDOM.integers(256, size=(COUNT, 3))
GREYISH = RANDOM.integers(200, size=(COUNT, 1)) + RANDOM.integers(40, size=(COUNT, 3))
LEVELS = RANDOM.integers(256, size=COUNT)
CLASSES = RANDOM.integers(3, size=COUNT)
INSTANCES = 4 * CLASSES + RANDOM.integers(4, size=COUNT)
NORMALS = (XYZ / np.linalg.norm(XYZ, axis=1, keepdims=True)).round(4)


def table(*columns, name="a.txt", before=""):
    rows = np.column_stack(columns)
    if name.endswith(".npy"):
        np.save(name, rows)
    else:
        np.savetxt(name, rows, "%.15g", header=before, comments="")
    return name


AMBIGUOUS = {
    "ids": ((IDS, XYZ), "id x y z"),
    "ids and colours": ((IDS, XYZ, RGB), "id x y z r g b"),
    "ids on a grid": ((IDS, XYZ[:, :2].round(), XYZ[:, 2]), "id x y z"),
    "ids at whole map coordinates": ((IDS, MAP.round()), "id x y z"),
    "ids and millimetres": ((IDS // 7, (1000 * XYZ).round()), "id x y z"),
    "ids and heights in whole metres": ((IDS, XYZ[:, :2], CLASSES), "id x y z"),
    "ids with a gap, and voxels": ((np.delete(np.arange(COUNT + 1), 50), RGB // 8), "id x y z"),
    "a scanner's grid": ((IDS // 140, IDS % 20, XYZ, RGB), "row column x y z r g b"),
    "seconds of the week": ((345600 + np.arange(COUNT) / 8, XYZ), "time x y z"),
    "an intensity before map coordinates": ((LEVELS / 256, MAP), "intensity x y z"),
    "a label before its colour": ((XYZ, CLASSES, RGB[:3][CLASSES]), "x y z label r g b"),
    "an intensity before coarse colours": ((XYZ, LEVELS, GREYISH // 8 * 8), "x y z intensity r g b"),
    "a class": ((CLASSES, XYZ), "label x y z"),
    "a clock": ((1.7e9 + np.arange(COUNT) / 8, XYZ), "time x y z"),
    "an intensity before colours": ((XYZ, LEVELS, GREYISH), "x y z intensity r g b"),
}


@pytest.mark.parametrize("name", ["a.txt", "a.npy"])
@pytest.mark.parametrize(("columns", "names"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_values_that_speak_against_the_layout(columns, names, name):
    with pytest.raises(InputError, match=r"ambiguous.*--columns"):
        pcloud.read(table(*columns, name=name))
    first = names.split().index("x")
    assert np.array_equal(pcloud.read(name, columns=names).points, np.column_stack(columns)[:, first:][:, :3])


USUAL = {
    "intensity": (XYZ, RANDOM.random(COUNT)),
    "millimetres": ((1000 * XYZ).round(), RANDOM.random(COUNT)),
    "map": (MAP, LEVELS),
    "a wall with normals": (np.zeros(COUNT), XYZ[:, 1:], NORMALS),
    "a grid": (np.arange(COUNT) // 10, np.arange(COUNT) % 10 / 2, XYZ[:, 2], RANDOM.random(COUNT)),
    "millimetres and decibels": (137 * RANDOM.permutation(COUNT), (1000 * XYZ[:, 1:]).round(), XYZ[:, 0]),
    "colours and an intensity": (XYZ, GREYISH, LEVELS),
}


@pytest.mark.parametrize("columns", USUAL.values(), ids=USUAL)
def test_the_usual_layouts_read(columns):
    assert np.array_equal(pcloud.read(table(*columns)).points, np.column_stack(columns)[:, :3])


@pytest.mark.parametrize(
    "comment",
    [
        "# t x y z",
        "# Columns: t, X, Y, Z\n# in metres",
        "% format = [t x y z]",
        "// fields t x y z",
        "# t x_m y_m z_m",
        "# t px py pz",
        "# <t> <x> <y> <z>",
        "# t (s) x (m) y (m) z (m)",
    ],
)
def test_names_in_a_comment_are_used(comment):
    cloud = pcloud.read(table(XYZ[:, 2], XYZ, before=comment))
    assert np.array_equal(cloud.points, XYZ) and list(cloud.fields) == ["t"]


@pytest.mark.parametrize(
    "comment", ["# columns: x y z", "# points x y z", "# x [m] y [m] z [m] i", "# x forward, y left, z up"]
)
def test_a_comment_that_agrees_with_the_layout(comment):
    assert np.array_equal(pcloud.read(table(XYZ, LEVELS, before=comment)).points, XYZ)


@pytest.mark.parametrize("index", [False, True])
def test_given_names_replace_the_numbers_that_pandas_writes(index):
    pd.DataFrame(XYZ).to_csv("a.csv", index=index)
    assert np.array_equal(pcloud.read("a.csv", columns="_ " * index + "x y z").points, XYZ)


def test_voxels_in_a_bin_are_never_cut_into_rows_of_four():
    voxels = RANDOM.integers(64, size=(1024, 3)).astype("<f4")
    voxels.tofile("a.bin")
    assert np.array_equal(pcloud.read("a.bin").points, voxels)
    lattice(12, 12, 12).astype("<f4").tofile("a.bin")
    with pytest.raises(InputError, match="--columns"):
        pcloud.read("a.bin")


@pytest.mark.parametrize(
    "comment",
    [
        "# P N E Z\n# surveyed in May",
        "# column 1: time\n# column 2: x\n# column 3: y",
        "# 1=t 2=x 3=y 4=z",
        "# The columns are time, x, y and z",
        "# t\n# x\n# y\n# z",
        "# time x/m y/m z/m",
        "# lat lon alt i",
        "# northing_m easting_m elev_m i",
        "# each row has a time, then x y z",
    ],
)
def test_a_comment_that_speaks_against_the_layout(comment):
    with pytest.raises(InputError, match=r"ambiguous.*--columns"):
        pcloud.read(table(XYZ[:, 2], XYZ, before=comment))
    assert np.array_equal(pcloud.read("a.txt", columns="_ x y z").points, XYZ)


@pytest.mark.parametrize("header", ["", "a b c d", "x y z w"])
def test_given_names_replace_the_header(header):
    cloud = pcloud.read(table(IDS, XYZ, before=header), columns=["point id", "X", "Y", "Z"])
    assert np.array_equal(cloud.points, XYZ) and np.array_equal(cloud.fields["point id"], IDS)


def test_given_names_keep_a_first_row_that_is_mostly_words(tmp_path):
    (tmp_path / "a.csv").write_text("P1,oak,old,1,2,3,a,b\nP2,elm,old,4,5,6,a,b\n")
    assert pcloud.read("a.csv", columns="id,kind,_,x,y,z,_,_").fields["id"].tolist() == ["P1", "P2"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [("x y z", "3 names"), ("a b c d", "must name x"), ("x x y z", "two columns"), (4, "names")],
)
def test_unfit_names(names, cause):
    with pytest.raises(InputError, match=cause):
        pcloud.read(table(IDS, XYZ), columns=names)


def labels_of(*columns, name="a.txt"):
    path = table(*columns, name=name)
    return read_labels(pcloud.read(path), pcloud.read(path).source, None, None)[0]


@pytest.mark.parametrize("name", ["a.txt", "a.pts"])
@pytest.mark.parametrize("between", [(), (RGB,), (NORMALS,), (LEVELS,), (0 * RGB,), (RGB, NORMALS)])
def test_the_last_column_holds_the_labels(between, name):
    assert np.array_equal(labels_of(XYZ, *between, CLASSES, name=name), CLASSES)


@pytest.mark.parametrize(
    "rest", [(CLASSES, INSTANCES), (RGB, CLASSES, INSTANCES), (LEVELS, RGB), (257 * RGB,), (IDS,)]
)
def test_a_last_column_that_may_hold_something_else(rest):
    with pytest.raises(InputError, match=r"ambiguous.*--columns"):
        labels_of(XYZ, *rest)


@pytest.mark.parametrize("intensity", [LEVELS, LEVELS - 2000, RANDOM.random(COUNT).round(3)])
@pytest.mark.parametrize("colors", [(), (RGB,), (RGB, NORMALS)])
def test_pts_needs_no_count_line_for_its_intensity(intensity, colors):
    cloud = pcloud.read(table(XYZ, intensity, *colors, name="a.pts"))
    assert list(cloud.fields) == ["intensity"] and np.array_equal(cloud.fields["intensity"], intensity)
    assert not colors or np.allclose(255 * cloud.colors, RGB)
