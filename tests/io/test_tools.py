"""Files as scanners and reconstruction tools write them."""

import json
import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

import pcloud
from pcloud import InputError
from pcloud.io.las_stream import read_blocks
from tests.io.files import read, survey
from tests.support import blob

POSE = np.eye(4)
POSE[:3] = np.column_stack([Rotation.from_euler("z", 90, degrees=True).as_matrix(), [5e5, 6e6, 1]])
PTX = "2\n1\n5 6 1\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n5 6 1 1\n0 0 0 0.5\n1 2 3 0.25 1 0 1\n"


def test_ptx_applies_the_pose_and_marks_cells_without_a_return(tmp_path):
    cloud = read(tmp_path, PTX.replace("\n", "\r\n"), "a.ptx")
    np.testing.assert_array_equal(cloud.points, [[np.nan] * 3, [3, 7, 4]])
    assert np.allclose(cloud.colors[1], [1 / 255, 0, 1 / 255]) and cloud.fields["intensity"][1] == 0.25


@pytest.mark.parametrize("content", [PTX[:30], PTX[:-17], PTX + "1 2 3 0.5 0 0 0\n"])
def test_ptx_keeps_to_its_grid(tmp_path, content):
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, content, "a.ptx")


def test_colmap_binary(tmp_path):
    points = [struct.pack("<Q3d3BdQ", 9 - n, n, 2, 3, 255, 0, 51, 0.5, n) + bytes(8 * n) for n in range(3)]
    content = struct.pack("<Q", 3) + b"".join(points)
    cloud = read(tmp_path, content, "points3D.bin")
    assert cloud.points[:, 0].tolist() == cloud.fields["track_length"].tolist() == [0, 1, 2]
    assert np.allclose(cloud.colors, [1, 0, 0.2]) and cloud.fields["id"].tolist() == [9, 8, 7]
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, content[:-4], "points3D.bin")


def test_gltf_places_every_instance(tmp_path):
    box, scene = trimesh.creation.box(), trimesh.Scene()
    scene.add_geometry(box, geom_name="box")
    scene.graph.update("again", matrix=POSE, geometry="box")
    for name, content in scene.export(file_type="gltf").items():
        (tmp_path / name).write_bytes(content)
    cloud = pcloud.read("model.gltf")
    expected = np.concatenate([box.triangles, box.copy().apply_transform(POSE).triangles])
    assert np.allclose(np.sort(cloud.points[cloud.faces], 0), np.sort(expected, 0), rtol=0, atol=1e-6)
    assert cloud.colors is None
    next(tmp_path.glob("*.bin")).unlink()
    with pytest.raises(InputError, match="missing"):
        pcloud.read("model.gltf")


def test_glb_points_are_read_without_the_cameras_beside_them(tmp_path):
    scene = trimesh.Scene([trimesh.creation.cone(1, 1), trimesh.PointCloud(blob(9), [[255, 0, 51]] * 9)])
    with pytest.warns(UserWarning, match="1 meshes"):
        cloud = read(tmp_path, scene.export(file_type="glb"), "a.glb")
    assert (
        np.allclose(cloud.points, blob(9)) and np.allclose(cloud.colors, [1, 0, 0.2]) and cloud.faces is None
    )


def test_a_texture_gives_colours_and_is_missed_in_writing(tmp_path):
    box = trimesh.creation.box()
    box.visual = trimesh.visual.TextureVisuals(np.zeros((8, 2)), image=Image.new("RGB", (2, 2), (255, 0, 51)))
    cloud = read(tmp_path, box.export(file_type="glb"), "a.glb")
    assert np.allclose(cloud.colors, [1, 0, 0.2])
    with pytest.warns(UserWarning, match="textures"):
        pcloud.write("a.ply", cloud)


def glb(colors, mode=0, material=False, **more):
    """Three points with colours of any type, and normals."""
    kind = {"u1": 5121, "u2": 5123, "f4": 5126}[colors.dtype.str[1:]]
    body = np.eye(3, dtype="<f4").tobytes() + colors.tobytes()
    primitive = {"attributes": {"POSITION": 0, "COLOR_0": 1, "NORMAL": 0}, "mode": mode}
    description = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive | ({"material": 0} if material else {})]}],
        "materials": [{}],
        "buffers": [{"byteLength": len(body)}],
        "bufferViews": [
            {"buffer": 0, "byteLength": 36},
            {"buffer": 0, "byteOffset": 36, "byteLength": colors.nbytes},
        ],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"},
            {"bufferView": 1, "componentType": kind, "count": 3, "type": "VEC4", "normalized": kind != 5126},
        ],
    }
    text = json.dumps(description | more).encode().ljust(1000)
    head = struct.pack("<4sIII4s", b"glTF", 2, 1028 + len(body), 1000, b"JSON")
    return head + text + struct.pack("<I4s", len(body), b"BIN") + body


@pytest.mark.parametrize("material", [False, True])
@pytest.mark.parametrize("mode", [0, 4], ids=["points", "triangles"])
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_glb_colours_of_every_type(tmp_path, dtype, white, mode, material):
    colors = (white * np.tile([1, 0.6, 0.2, 1], (3, 1))).astype(dtype)
    cloud = read(tmp_path, glb(colors, mode, material), "a.glb")
    assert np.array_equal(cloud.points, np.eye(3)) and np.allclose(cloud.colors, [1, 0.6, 0.2], atol=0.003)


def test_gltf_finds_a_file_with_a_space_and_notes_what_it_does_not_read(tmp_path):
    files = trimesh.Scene(trimesh.creation.box()).export(file_type="gltf", merge_buffers=True)
    (tmp_path / "my data.bin").write_bytes(files["gltf_buffer.bin"])
    description = json.loads(files["model.gltf"].replace(b"gltf_buffer.bin", b"my%20data.bin"))
    (box,) = primitives = description["meshes"][0]["primitives"]
    box["attributes"]["NORMAL"] = box["attributes"]["POSITION"]
    primitives.append(box | {"mode": 6})
    with pytest.warns(UserWarning, match="1 of its parts"):
        cloud = read(tmp_path, json.dumps(description), "a.gltf")
    assert len(cloud) == 8 and cloud.unread == ("the attribute NORMAL",)


def las_with(tmp_path, place, value):
    content = bytearray(survey(tmp_path / "in.las").read_bytes())
    content[place] = value
    return bytes(content)


def test_what_is_valid_but_unread_is_called_unsupported(tmp_path):
    draco = glb(np.ones((3, 4), "f4"), extensionsRequired=["KHR_draco_mesh_compression"])
    laz = bytearray(survey(tmp_path / "in.laz").read_bytes())
    laz[laz.index(b"laszip encoded") + 52 + 38] = 9  # the version of the first item
    files = {
        "draco.glb": draco,
        "version.las": las_with(tmp_path, 24, 2),
        "format.las": las_with(tmp_path, 104, 17),
        "items.laz": bytes(laz),
        "a.pcd": "FIELDS x y z\nPOINTS 1\nDATA binary_zstd\n1234",
        "packed.ply": b"\x1f\x8b\x08" + bytes(20),
    }
    for name, content in files.items():
        with pytest.raises(InputError, match="unsupported") as refusal:
            read(tmp_path, content, name)
        assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize(
    "names",
    [
        ["NormalX", "NormalY", "NormalZ"],
        ["normal x", "normal y", "normal z"],
        ["X_Normal", "Y_Normal", "Z_Normal"],
        ["Normal"],
    ],
)
def test_normals_in_extra_bytes(names):
    las, normals = laspy.create(point_format=6), np.float32([[0, 0.6, 0.8], [1, 0, 0]])
    las.add_extra_dims([laspy.ExtraBytesParams(name, "f4" if names[1:] else "3f4") for name in names])
    las.xyz = blob(2)
    for name, values in zip(names, normals.T if names[1:] else [normals], strict=True):
        las[name] = values
    las.write("a.las")
    pcloud.write("b.las", pcloud.read("a.las"))
    assert list(laspy.read("b.las").point_format.extra_dimension_names) == names
    for cloud in (pcloud.read("b.las"), next(read_blocks("a.las", ["normals"]))):
        assert np.array_equal(cloud.normals, normals)


def test_every_loss_in_writing_gets_a_note(tmp_path):
    cloud = pcloud.read(survey(tmp_path / "in.las"))
    cloud.las.header.evlrs.append(laspy.VLR("LASF_Spec", 65535, "", b"waves"))
    with pytest.warns(UserWarning) as notes:
        pcloud.write("a.ply", replace(cloud, colors=np.full((50, 3), 0.1234)))
    for loss in ("coordinate system", "waveforms", "records of someone", "8 bits"):
        assert sum(loss in str(note.message) for note in notes) == 1
    cloud.las.header.global_encoding.waveform_data_packets_external = True
    with pytest.warns(UserWarning, match="wdp"):
        pcloud.write("a.las", cloud)
