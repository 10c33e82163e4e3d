"""Each parser that pcloud wrote itself, with whole files to start a search from."""

import io
import json
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import pcloud
from pcloud.core.datasets.point_labels import number, read_labels
from pcloud.io.rgbd.calibration_file import read_calibration
from pcloud.io.rgbd.tables import read_poses, read_robot

POINTS = np.array([[0, 0, 0], [1.5, 0, 0], [0, -2.25, 0], [0, 0, 3]])
CLOUD = pcloud.PointCloud(POINTS, np.eye(4, 3), np.eye(4, 3), [[0, 1, 2], [0, 2, 3]], {"label": np.arange(4)})
PLY = (
    "ply\nformat {} 1.0\ncomment a\nelement vertex 3\nproperty float x\nproperty float y\nproperty double z\n"
    "property uchar red\nproperty uchar green\nproperty uchar blue\nproperty list uchar short ids\n"
    "element face 2\nproperty list uchar int vertex_indices\nproperty char flag\nend_header\n"
)
PCD = (
    "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z rgb _ moments\nSIZE 4 4 8 4 1 2\nTYPE F F F U U I\n"
    "COUNT 1 1 1 1 2 3\nWIDTH 2\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 2\nDATA {}\n"
)
FACET = "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1.5 0\nendloop\nendfacet\n"
POSE = "1 0 0 0.5 0 1 0 0 0 0 1 2"
CAMERA = {"intrinsics": [[50, 0, 32], [0, 50.5, 24], [0, 0, 1]], "width": 64, "height": 48}
CALIBRATION = {"format_version": 1, "depth_unit": 0.001, "dt": 0.1, "max_depth": 3, "robot": False}
MODEL = Path(__file__).parents[1] / "stored" / "classifier-1.safetensors"
TRACKS = POINTS + np.arange(3)[:, None, None]


class Parser(NamedTuple):
    name: str  # of the file
    read: Callable[[Path], object]
    samples: list[str | bytes]
    written: tuple[str, ...] = ()  # suffixes under which pcloud.write gives further samples

    def seeds(self, folder):
        for suffix in self.written:
            pcloud.write(folder / f"seed{suffix}", CLOUD)
            yield (folder / f"seed{suffix}").read_bytes()
        yield from (each.encode() if isinstance(each, str) else each for each in self.samples)

    def parse(self, folder, content):
        (folder / self.name).write_bytes(content)
        return self.read(folder / self.name)


def _old_laz():
    """Of a point format without layers, whose sizes would keep lazrs busy clearing memory."""
    survey, content = laspy.create(point_format=3), io.BytesIO()
    survey.xyz = POINTS
    survey.write(content, do_compress=True)
    return content.getvalue()


def _frames(path):
    try:
        return read_poses(path, 2)
    except pcloud.InputError:
        return read_robot(path, 2)


def _labels(path):
    """A file of labels, and after a form feed the list of their names."""
    labels, _, names = path.read_bytes().partition(b"\f")
    path.write_bytes(labels)
    (listing := path.with_name("labels.txt")).write_bytes(names)
    return number([read_labels(CLOUD, path.with_suffix(".ply"), path, None)[0]], [], listing)


def _npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def _members(**arrays):
    return b"\f\f".join(name.encode() + b"\v" + _npy(array) for name, array in arrays.items())


def _zipped(path):
    """Pack what `_members` gives, because a changed archive would fail its checksums and reach no further."""
    members = [member.partition(b"\v") for member in path.read_bytes().split(b"\f\f")]
    with zipfile.ZipFile(path, "w") as archive:
        for name, _, content in members:
            archive.writestr(f"{repr(name)[2:-1][:200]}.npy", content)
    return path


def _description():
    with safe_open(MODEL, "pt") as file:
        return json.dumps(json.loads(file.metadata()["pcloud"]) | {"training": {}})


def _model(path):
    """A description, around whole weights."""
    save_file(load_file(MODEL), path, {"pcloud": path.read_text("latin-1")})
    return pcloud.load(path)


CASES = Path(__file__).parents[1] / "cases"
PARSERS = {
    "ply": Parser(
        "cloud.ply",
        pcloud.read,
        [
            PLY.format("ascii") + "0.5 1 2 255 0 9 2 7 8\n" * 3 + "3 0 1 2 1\n4 0 1 2 0 -1\n",
            PLY.format("binary_big_endian").encode()
            + struct.pack(">ffd4B2h", 0.5, 1, 2, 255, 0, 9, 2, 7, 8) * 3
            + struct.pack(">B3ibB4ib", 3, 0, 1, 2, 1, 4, 0, 1, 2, 0, -1),
        ],
        (".ply",),
    ),
    "pcd": Parser(
        "cloud.pcd",
        pcloud.read,
        [
            PCD.format("ascii") + "0.5 1 2 255 0 0 1 2 3\nnan nan nan 65280 0 0 4 5 6\n",
            PCD.format("binary").encode() + bytes(56),
            PCD.format("binary_compressed").encode() + struct.pack("<II", 58, 56) + (b"\x1b" + bytes(28)) * 2,
        ],
        (".pcd",),
    ),
    "ptx": Parser("scan.ptx", pcloud.read, [(CASES / "two_scans.ptx").read_bytes()]),
    "colmap": Parser("points3D.txt", pcloud.read, [(CASES / "points3D.txt").read_bytes()]),
    "glb": Parser("cloud.glb", pcloud.read, [(CASES / "points.glb").read_bytes()]),
    "off": Parser(
        "mesh.off",
        pcloud.read,
        [
            "OFF4 2 0\n0 0 0\n1 0 0\n0 1.5 0\n0 0 1e0\n3 0 1 2\n4 0 1 2 3\n",
            "CNOFF # remark\n3 1\n" + "0 1 2 0 0 1 255 0 9 255\n" * 3 + "3 0 1 2 0.5 0.5 0.5\n",
        ],
    ),
    "obj": Parser(
        "mesh.obj",
        pcloud.read,
        [
            "# remark\nv 0 0 0 1 0 0.5\nv 1 0 0\nv 0 1.5 \\\n0\nvn 0 0 1\nvt 0 0\n"
            "f 1/1/1 2/1/1 3//1\nf -1//-1 -2//1 -3//1 1//1\n"
        ],
    ),
    "stl": Parser(
        "mesh.stl",
        pcloud.read,
        [f"solid a\n{FACET}endsolid a\nsolid\n{FACET}endsolid\n", bytes(80) + b"\1\0\0\0" + bytes(50)],
    ),
    "text": Parser(
        "cloud.csv",
        pcloud.read,
        [
            "//X,Y,Z,R,G,B,Nx,Ny,Nz,label\n0.5,1,2,255,0,9,0,0,1,wall\n3,4,nan,1,2,3,0,1,0,\n",
            'sep=;\r\n"x";"y";"z";"note"\r\n0,5;1000,25;-2;"a;b"\r\n3;4;5;#N/A\r\n',
            "2\n0.5 1 2 -1000 255 0 9\n3 4 5 7 1 2 3\n1\n6 7 8 9 1 2 3\n",
            "# remark\n0.5\t1\t2e1\n3\t4\t5\n",
        ],
    ),
    "las": Parser("cloud.las", pcloud.read, [_old_laz()], (".las",)),
    "bin": Parser(
        "sweep.bin", pcloud.read, [np.c_[POINTS, np.ones((4, n))].astype("<f4").tobytes() for n in (1, 2)]
    ),
    "npy": Parser(
        "cloud.npy",
        pcloud.read,
        [
            _npy(np.tile(POINTS, (2, 2))),
            _npy(np.zeros(2, [*((axis, "f4") for axis in "xyz"), ("rgb", "u1", 3)])),
        ],
    ),
    "npz": Parser(
        "cloud.npz",
        lambda path: pcloud.read(_zipped(path)),
        [
            _members(
                points=POINTS, rgb=np.eye(4, 3), normals=np.eye(4, 3), faces=[[0, 1, 2]], name=list("abcd")
            ),
            _members(x=[0.5, 1], y=[2, 3], z=[4.0, 5], label=[True, False]),
        ],
    ),
    "gns": Parser(
        "train.npz",
        lambda path: list(pcloud.open_episodes(_zipped(path))),
        [
            _members(position_0=TRACKS, particle_type_0=[0, 3, 3, 5], position_1=TRACKS.T, particle_type_1=5),
            _members(runs=np.array([(TRACKS, 1)], [("positions", "f4", (3, 4, 3)), ("type", "i4")])),
            _members(a=[TRACKS, TRACKS], b=[0, 0, 0, 3]),
        ],
    ),
    "model": Parser("model.safetensors", _model, [_description()]),
    "calibration": Parser(
        "calibration.json",
        read_calibration,
        [json.dumps(CALIBRATION | {"cameras": {"a1": CAMERA | {"pose": np.eye(4).tolist()}, "a2": CAMERA}})],
    ),
    "frames": Parser(
        "robot.csv",
        _frames,
        [f"# pose\n{POSE}\n{POSE}\n", "a_x,a_y,a_z\n0.5,1,2\n3,4,5\n", '"x";"y";"z"\n0,5;1;2\n3;4;5e0\n'],
    ),
    "labels": Parser(
        "cloud.label",
        _labels,
        ["label\n0\n1\n-1\n2.0\n\f0 wall\n1: lid\n2,cup\n", "wall\nlid\ncup\nlid\n\fwall\nlid\n", bytes(16)],
    ),
}
