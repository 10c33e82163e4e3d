import io
import json
import re

import numpy as np
import pytest

import pcloud
from pcloud import InputError
from tests.support import CUBE, blob


def read(folder, content, name="shape.off"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return pcloud.read(folder / name)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_quads_become_triangles(tmp_path):
    cube = read(tmp_path, CUBE)
    assert cube.points.dtype == np.float64 and cube.points[6].tolist() == [1, 1, 1]
    assert len(cube.faces) == 12 and {(0, 3, 2), (0, 2, 1)} <= set(map(tuple, cube.faces.tolist()))


@pytest.mark.parametrize(
    "text",
    [
        CUBE.replace("OFF\n", "OFF"),
        CUBE.replace("8 6 0", "8 6"),
        "# a cube, 1 x 1\n" + CUBE.replace("\n", " # OFF 3\n\n"),
        "\ufeff" + CUBE.replace("\n", "\r\n"),
        CUBE.replace("\n", "\r").replace(" ", "\t").strip(),
        re.sub(r"(?m)^(4 .*)$", r"\1 0.5 0.5 0.5 1", CUBE),
        ("# caf\xe9\n" + CUBE).encode("latin-1"),
    ],
    ids=["glued", "no edge count", "comments", "windows", "tabs", "face colours", "latin-1"],
)
def test_off_as_people_save_it(tmp_path, text):
    clean, other = read(tmp_path, CUBE), read(tmp_path, text, "OTHER.OFF")
    assert np.array_equal(other.points, clean.points) and np.array_equal(other.faces, clean.faces)


def test_off_with_normals_colours_and_no_faces(tmp_path):
    cloud = read(tmp_path, "CNOFF\n2 0 0\n1 2 3 0 0 1 255 0 0 255\n4 5 6 0 1 0 0 51 0 255\n")
    assert cloud.faces is None
    assert cloud.normals.tolist() == [[0, 0, 1], [0, 1, 0]]
    assert cloud.colors.tolist() == [[1, 0, 0], [0, 0.2, 0]]


def test_npy_keeps_precision_nan_rows_and_further_columns(tmp_path):
    array = np.hstack([blob(10) + np.array([5e5, 6e6, 100]), np.arange(10.0)[:, None]])
    array[3, 1] = np.nan
    cloud = read(tmp_path, npy(np.asfortranarray(array).astype(">f8")), "a.npy")
    assert np.array_equal(cloud.points, array[:, :3], equal_nan=True)
    assert cloud.fields["column_3"].tolist() == list(range(10))


def test_npy_with_named_columns(tmp_path):
    array = np.array([(3, 7, 1, 2)], [("Z", "f4"), ("ring", "u1"), ("X", "f4"), ("Y", "f4")])
    cloud = read(tmp_path, npy(array), "a.npy")
    assert cloud.points.tolist() == [[1, 2, 3]] and cloud.fields["ring"].tolist() == [7]


REFUSALS = [
    ("a.off", "", "empty"),
    ("a.off", "ply\nformat ascii", "expected OFF"),
    ("a.off", CUBE.encode("utf-16"), "UTF-8"),
    ("a.off", CUBE[:-10], "cut short"),
    ("a.off", CUBE[:-3], "needs 5 numbers"),
    ("a.off", CUBE.replace("8 6", f"{10**12} 6"), "cut short"),
    ("a.off", CUBE.replace("8 6", "8 5"), "too low"),
    ("a.off", CUBE.replace("1 1 1", "1,0 1,0 1,0"), "decimal point"),
    ("a.off", CUBE.replace("4 3 0 4 7", "4 3 0 4 8"), "vertex 8"),
    ("a.off", CUBE.replace("4 3 0 4 7", f"{10**12} 3 0 4 7"), "corners"),
    ("a.off", "OFF\n0 0 0\n", "no points"),
    ("a.npy", npy(blob(100))[:-8], "not a whole"),
    ("a.npy", npy(blob(100)).replace(b"(100, 3), }" + b" " * 10, b"(1000000000000, 3), }"), "not a whole"),
    ("a.npy", npy(np.array([{"x": 1}])), "not a whole"),
    ("a.npy", "1 2 3\n", "not a whole"),
    ("a.npy", npy(blob(100).T), "transpose"),
    ("a.npy", npy(blob(10).T), "rows or columns"),
    ("a.npy", npy(np.hstack([blob(50), blob(50)]).T), "rows or columns"),
    ("a.npy", npy(blob(10)).replace(b"3), }", b"3,  {"), "not a whole"),
    ("a.npy", npy(np.zeros((2, 9, 3))), "one cloud"),
    ("a.npy", npy(np.zeros((0, 3))), "no points"),
    ("a.npy", npy(np.array([["a", "b", "c"]])), "real numbers"),
    ("a.docx", "x", "convert it"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSALS, ids=[cause for *_, cause in REFUSALS])
def test_a_refusal_names_the_file_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}: .*{cause}"):
        read(tmp_path, content, name)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        pcloud.read(tmp_path / "gone.off")
    with pytest.raises(InputError, match="is a folder"):
        pcloud.read(tmp_path)


def test_files_from_real_tools(real_data):
    listed = json.loads((real_data / "formats" / "expected.json").read_text())
    entries = [entry for entry in listed if entry["file"].endswith(".off")]
    assert entries
    for entry in entries:
        points = pcloud.read(real_data / "formats" / entry["file"]).points
        assert len(points) == entry["points"]
        np.testing.assert_allclose([points.min(0), points.max(0)], [entry["min"], entry["max"]], atol=1e-5)
