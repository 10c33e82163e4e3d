import struct

import numpy as np
import pytest
import trimesh

from pcloud import InputError
from tests.io.files import read

POINTS = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.5]]
POLYGONS = [[0, 1, 2], [0, 1, 2, 3]]
TRIANGLES = [[0, 1, 2], [0, 1, 2], [0, 2, 3]]
HEADER = """ply
format {} 1.0
element vertex 4
property float x
property float y
property float z
property short label
element face 2
property list uchar int vertex_indices
property uchar flag
end_header
"""
PLY = HEADER.format("ascii") + "0 0 0 -1\n1 0 0 -1\n1 1 0 -1\n0 1 0.5 -1\n3 0 1 2 9\n4 0 1 2 3 9\n"
OBJ = "v 0 0 0\nv 1 0 0\nv 1 1 0\nf -3 -2 -1\no other\nv 0 1 0.5\nvt 0 0\nf 1/1 2/1 \\\n3/1 4/1 # a quad\n"
MESH = trimesh.Trimesh(POINTS, TRIANGLES, process=False)
STL, TEXT_STL = MESH.export(file_type="stl"), MESH.export(file_type="stl_ascii")


def binary_ply(order="<", newline="\n"):
    header = HEADER.format("binary_little_endian" if order == "<" else "binary_big_endian")
    rows = [struct.pack(f"{order}3fh", *point, -1) for point in POINTS]
    rows += [struct.pack(f"{order}B{len(face)}iB", len(face), *face, 9) for face in POLYGONS]
    return header.replace("\n", newline).encode() + b"".join(rows)


@pytest.mark.parametrize(
    "content",
    [PLY, "\ufeff" + PLY.replace("\n", " \r\n\r\n"), binary_ply(), binary_ply(">", "\r\n") + b"\n"],
    ids=["text", "windows", "little-endian", "big-endian"],
)
def test_ply_with_mixed_polygons(tmp_path, content):
    cloud = read(tmp_path, content, "a.ply")
    assert cloud.points.tolist() == POINTS and cloud.faces.tolist() == TRIANGLES
    assert cloud.fields["label"].tolist() == [-1] * 4 and cloud.fields["label"].dtype == np.int16


FAULTY_FACES = {
    "none follow": PLY[: PLY.index("3 0 1 2")],
    "one is missing": PLY[:-12],
    "a property is missing": PLY.replace(" 9\n", "\n"),
    "counted from 1": PLY.replace("2 3 9", "2 4 9"),
    "not declared": PLY.replace("face 2", "face 0"),
    "binary, none follow": binary_ply()[:-32],
    "binary, too many promised": binary_ply().replace(b"face 2", b"face %d" % 10**12),
    "binary, degenerate": binary_ply()[:-32] + struct.pack("<B3iB", 3, 0, 0, 2, 9),
    "binary, too few": binary_ply().replace(b"face 2", b"face 1"),
    "binary, other types": binary_ply().replace(b"uchar int", b"int int"),
}


@pytest.mark.parametrize("content", FAULTY_FACES.values(), ids=FAULTY_FACES)
def test_whole_vertices_outlive_their_faces(tmp_path, content):
    with pytest.warns(UserWarning, match="only its points are read"):
        cloud = read(tmp_path, content, "a.ply")
    assert cloud.points.tolist() == POINTS and cloud.faces is None


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("long", "q"),
        ("long", "i"),
        ("unsigned long long", "Q"),
        ("unsigned char", "B"),
        ("uint16_t", "H"),
        ("bool", "?"),
        ("half", "e"),
        ("Float", "f"),
    ],
)
def test_ply_types_from_outside_the_specification(tmp_path, name, code):
    header = HEADER[: HEADER.index("element face")].replace("short", name).format("binary_little_endian")
    rows = b"".join(struct.pack(f"<3f{code}", *point, 1) for point in POINTS)
    cloud = read(tmp_path, f"{header}end_header\n".encode() + rows, "a.ply")
    assert cloud.points.tolist() == POINTS and cloud.fields["label"].tolist() == [1] * 4


def test_text_ply_needs_no_known_type(tmp_path):
    assert read(tmp_path, PLY.replace("short", "scalar"), "a.ply").fields["label"].tolist() == [-1] * 4


def test_text_ply_keeps_digits_beyond_its_declared_type(tmp_path):
    assert read(tmp_path, PLY.replace("0 1 0.5", "0 6000000.123 0"), "a.ply").points[3, 1] == 6000000.123


def test_ply_lists_on_vertices(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 2\n" + "".join(
        f"property float {axis}\n" for axis in "xyz"
    )
    header += "property list uchar int even\nproperty list uchar int ragged\nend_header\n"
    with pytest.warns(UserWarning, match="'ragged' is left out"):
        cloud = read(tmp_path, header + "1 2 3 2 7 8 0\n4 5 6 2 9 10 1 5\n", "a.ply")
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]] and cloud.fields["even"].tolist() == [
        [7, 8],
        [9, 10],
    ]


def test_obj_keeps_its_vertices_whatever_uses_them(tmp_path):
    cloud = read(tmp_path, OBJ + "v 0 0 0\n", "a.obj")
    assert cloud.points.tolist() == [*POINTS, [0, 0, 0]] and cloud.faces.tolist() == TRIANGLES


def test_obj_colours_and_normals(tmp_path):
    text = "v 0 0 0 1 0 0\nv 1 0 0 0 0.5 0\nv 0 1 0 0 0 1\nvn 0 0 1\nvn 0 1 0\nf 1//2 2//1 3//1\n"
    cloud = read(tmp_path, text, "a.obj")
    assert cloud.colors[1].tolist() == [0, 0.5, 0] and cloud.normals[:2].tolist() == [[0, 1, 0], [0, 0, 1]]
    assert read(tmp_path, text + "f 1//1 2//1 3//1\n", "a.obj").normals is None


@pytest.mark.parametrize(
    ("content", "solids"),
    [
        (STL, 1),
        (b"solid \xe9" + STL[7:], 1),
        (TEXT_STL.upper(), 1),
        (TEXT_STL.replace("solid", "solid vertex") * 2, 2),
    ],
    ids=["binary", "binary that starts as text", "text", "two solids"],
)
def test_stl_merges_nothing(tmp_path, content, solids):
    cloud = read(tmp_path, content, "a.stl")
    assert len(cloud) == 9 * solids and cloud.points[cloud.faces].tolist() == MESH.triangles.tolist() * solids


REFUSALS = [
    ("a.ply", PLY[:60], "end_header"),
    ("a.ply", PLY.replace("vertex 4", f"vertex {10**9}"), "cut short"),
    ("a.ply", PLY.replace("vertex 4", "vertex -4"), "not valid"),
    ("a.ply", PLY.replace("0.5", "0,5"), "decimal point"),
    ("a.ply", PLY.replace("float z", "float w"), "x, y and z"),
    ("a.ply", binary_ply().replace(b"vertex 4", b"vertex %d" % 10**9), "cut short"),
    ("a.ply", PLY[: PLY.index("0 1 0.5")], "cut short"),
    ("a.ply", PLY.replace("vertex 4", "vertex 3"), "too low"),
    ("a.ply", PLY.replace("vertex 4", "vertex 5").replace(" 9\n", "\n"), "cut short"),
    ("a.ply", binary_ply()[:-40], "cut short"),
    ("a.ply", binary_ply().replace(b"vertex 4", b"vertex 3"), "too low"),
    ("a.ply", binary_ply().replace(b"vertex 4", b"vertex 5"), "cut short"),
    ("a.ply", binary_ply().replace(b"short", b"complex"), "'complex' is unsupported"),
    ("a.ply", PLY.replace("ascii", "binary_draco"), "unsupported"),
    ("a.off", "OFF BINARY\n\0\0\0\1", "unsupported"),
    ("a.off", "4OFF\n1 0 0\n1 2 3 1\n", "unsupported"),
    ("a.obj", OBJ + "v 1 2", "needs 3 numbers"),
    ("a.obj", OBJ + "f 1 2", "three or more"),
    ("a.obj", OBJ + "f 1 2 5", "vertex 4"),
    ("a.obj", OBJ.encode("utf-16"), "UTF-8"),
    ("a.stl", STL[:-50], "cut short"),
    ("a.stl", STL[:80] + b"\xff" * 4 + STL[84:], "cut short"),
    ("a.stl", TEXT_STL + TEXT_STL[:-40], "cut short"),
    ("a.stl", TEXT_STL.replace(".", ","), "decimal point"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSALS, ids=[cause for *_, cause in REFUSALS])
def test_refusals(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}: .*{cause}"):
        read(tmp_path, content, name)
