import io
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import pcloud
from pcloud import InputError
from pcloud.io import READABLE
from tests.io.files import read
from tests.support import CUBE, blob


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npz(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)
    return stream.getvalue()


HUGE = npy(blob(100)).replace(b"(100, 3), }" + b" " * 10, b"(1000000000000, 3), }")


def test_quads_become_triangles(tmp_path):
    cube = read(tmp_path, CUBE)
    assert cube.points.dtype == np.float64 and cube.points[6].tolist() == [1, 1, 1]
    assert len(cube.faces) == 12 and cube.faces[:2].tolist() == [[0, 3, 2], [0, 2, 1]]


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
    ("a.npy", HUGE, "not a whole"),
    ("a.npy", npy(np.array([{"x": 1}])), "unsupported"),
    ("a.npy", "1 2 3\n", "not a whole"),
    ("a.npy", npy(blob(100).T), "transpose"),
    ("a.npy", npy(blob(10).T), "rows or columns"),
    ("a.npy", npy(np.hstack([blob(50), blob(50)]).T), "rows or columns"),
    ("a.npy", npy(blob(10)).replace(b"3), }", b"3,  {"), "not a whole"),
    ("a.npy", npy(np.zeros((2, 9, 3))), "one cloud"),
    ("a.npy", npy(np.zeros((0, 3))), "no points"),
    ("a.npy", npy(np.array([["a", "b", "c"]])), "real numbers"),
    ("a.npz", npz(points=HUGE), "(memory|not a whole)"),
    ("a.npz", npz(points=npy(np.array([{"x": 1}]))), "objects are unsupported"),
    ("a.npz", npz(a=npy(blob(5)), b=npy(blob(5))), "named points"),
    ("a.las", "version https://git-lfs.github.com/spec/v1", "Git LFS"),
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
    assert listed
    for entry in listed:
        if entry["file"] == "assimp/cube_binary_header_with_RN_newline.ply":
            # The listed bounds are those of a read that starts one byte early, inside the header's CRLF.
            entry |= {"min": [0, 0, 0], "max": [1, 1, 1]}
        cloud = pcloud.read(real_data / "formats" / entry["file"])
        points = cloud.points[cloud.finite]
        assert entry["points"] in (None, len(cloud)) and entry["finite"] in (None, len(points)), entry["file"]
        np.testing.assert_allclose(
            [points.min(0), points.max(0)], [entry["min"], entry["max"]], 0, 2e-6, err_msg=entry["file"]
        )


def test_importing_loads_no_format_library():
    code = "import sys, pcloud.io; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"laspy", "pandas", "pye57", "pypcd4", "scipy", "torch", "trimesh"} & {*loaded.split()}


@pytest.mark.parametrize("suffix", READABLE)
@pytest.mark.parametrize("content", [b"", b"\n", b"<html>Not found</html>", bytes(range(256)) * 5])
def test_no_format_takes_other_bytes_for_points(tmp_path, suffix, content):
    with pytest.raises(InputError, match=rf"a\{suffix}: "):
        read(tmp_path, content, f"a{suffix}")


def test_npz_under_other_tools_names(tmp_path):
    points = blob(10)
    np.savez(tmp_path / "a.npz", xyz=points, rgb=np.full((10, 3), 51, np.uint8), label=range(10), scale=2.0)
    np.savez(tmp_path / "b.npz", points)
    np.savez(tmp_path / "c.npz", **dict(zip("ZYX", points.T[::-1], strict=True)))
    first, *others = (pcloud.read(tmp_path / f"{name}.npz") for name in "abc")
    assert all(np.array_equal(cloud.points, points) for cloud in (first, *others))
    assert np.allclose(first.colors, 0.2) and list(first.fields) == ["label"]


def scan(width):
    extras = [np.linspace(0, 1, 60)] if width == 4 else [np.arange(60), np.arange(60) % 32]
    return np.column_stack([blob(60), *extras]).astype("<f4")


@pytest.mark.parametrize(("name", "width"), [("a.bin", 4), ("a.pcd.bin", 5), ("renamed.bin", 5)])
def test_kitti_and_nuscenes(tmp_path, name, width):
    cloud = read(tmp_path, scan(width).tobytes(), name)
    assert list(cloud.fields) == ["intensity", "ring"][: width - 3]
    assert np.array_equal(np.column_stack([cloud.points, *cloud.fields.values()]), scan(width))


@pytest.mark.parametrize("count", [4, 59, 60, 6000])
@pytest.mark.parametrize("shift", [0, [-3, -2, 0], [2, 20, 200]])
def test_bin_of_coordinates_alone(tmp_path, count, shift):
    points = (blob(count) + shift).astype("<f4")
    cloud = read(tmp_path, points.tobytes(), "a.bin")
    assert np.array_equal(cloud.points, points) and not cloud.fields


SIX = np.column_stack([blob(600), np.random.default_rng(0).integers(256, size=(600, 3))]).astype("<f4")
OTHER_LAYOUTS = {
    "cut": scan(4).tobytes()[:-20],
    "cut to whole triples": np.tile(scan(4) - [3, 2, 1, 0], (10, 1)).astype("<f4").tobytes()[:-12],
    "float64": scan(4).astype("<f8").tobytes(),
    "colours": SIX.tobytes(),
}


@pytest.mark.parametrize("content", OTHER_LAYOUTS.values(), ids=OTHER_LAYOUTS)
def test_bin_in_another_layout(tmp_path, content):
    with pytest.raises(InputError, match=r"not float32 rows.*--columns"):
        read(tmp_path, content, "a.bin")


def test_named_columns_settle_a_bin(tmp_path):
    SIX.tofile(tmp_path / "a.bin")
    cloud = pcloud.read(tmp_path / "a.bin", columns="x y z r g b")
    assert np.array_equal(cloud.points, SIX[:, :3]) and np.allclose(255 * cloud.colors, SIX[:, 3:])


def test_an_arrays_further_columns_are_read_as_in_text(tmp_path):
    np.save(tmp_path / "a.npy", np.tile([0.5, 1.5, 2.5, 255, 0, 51, 7], (9, 1)))
    cloud = pcloud.read(tmp_path / "a.npy")
    np.testing.assert_allclose(cloud.colors[0], [1, 0, 0.2])
    assert list(cloud.fields) == ["column_6"]


def test_three_columns_in_the_unit_cube_are_not_taken_for_a_scan(tmp_path):
    np.random.default_rng(0).random((400, 3), np.float32).tofile(tmp_path / "a.bin")
    with pytest.raises(InputError, match="laid out otherwise"):
        pcloud.read(tmp_path / "a.bin")


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pcloud.write("~old.npz", pcloud.PointCloud(np.eye(3)))
    assert len(pcloud.read("~old.npz")) == 3


def test_a_pcd_keeps_its_grid_and_viewpoint(tmp_path):
    header = "FIELDS x y z\nWIDTH 2\nHEIGHT 3\nVIEWPOINT 1 2 3 0 1 0 0\nPOINTS 6\nDATA ascii\n"
    (tmp_path / "a.pcd").write_text(header + "1 2 3\n" * 6)
    pcloud.write(tmp_path / "b.pcd", pcloud.read(tmp_path / "a.pcd"))
    assert pcloud.read(tmp_path / "b.pcd").pcd == (2, 3, (1, 2, 3, 0, 1, 0, 0))
