import csv
from dataclasses import replace

import numpy as np
import pypcd4
import pytest
import trimesh

import pcloud
from pcloud import InputError, PointCloud
from pcloud.io import WRITABLE, write
from tests.io.files import read
from tests.support import CUBE, blob


@pytest.fixture
def cloud():
    random = np.random.default_rng(0)
    fields = {
        "label": np.arange(20) - 1,
        "confidence": random.random(20, np.float32),
        "intensity": random.random(20),
        "time": 2**40 + np.arange(20),
        "seen": np.arange(20) > 4,
        "features": random.random((20, 5)),
        "frame": random.random((20, 2, 1)),
        "file": np.arange(20, dtype=">u2"),
    }
    points = 100 * random.random((20, 3)) + [5e5, 6e6, 100]
    return PointCloud(points, random.integers(256, size=(20, 3)) / 255, blob(20), fields=fields)


@pytest.mark.parametrize("suffix", WRITABLE)
def test_round_trip_at_map_coordinates(tmp_path, cloud, suffix):
    fixed_point = suffix in (".las", ".laz")
    if not fixed_point:
        cloud.points[3] = np.nan
    write(tmp_path / f"a{suffix.upper()}", cloud)
    back = pcloud.read(tmp_path / f"a{suffix.upper()}")
    np.testing.assert_allclose(back.points, cloud.points, 0, 1e-7 if fixed_point else 0)
    np.testing.assert_allclose(back.colors, cloud.colors, 0, 1e-7)
    np.testing.assert_array_equal(back.normals, cloud.normals)
    assert fixed_point or back.fields.keys() == cloud.fields.keys()
    for name, values in cloud.fields.items():
        np.testing.assert_array_equal(back.fields[name].astype(values.dtype), values, name)
    assert back.fields["label"].dtype.kind == "i"


def test_other_libraries_read_what_is_written(tmp_path, cloud):
    write(tmp_path / "a.ply", cloud)
    write(tmp_path / "a.pcd", cloud)
    ply, pcd = trimesh.load(tmp_path / "a.ply"), pypcd4.PointCloud.from_path(tmp_path / "a.pcd")
    assert np.array_equal(ply.vertices, cloud.points) and np.allclose(ply.colors[:, :3], 255 * cloud.colors)
    assert np.array_equal(pcd.numpy(("x", "y", "z")), cloud.points)
    assert np.allclose(pcd.decode_rgb(pcd.pc_data["rgb"].copy()), 255 * cloud.colors)


def test_faces_are_kept_or_their_loss_announced(tmp_path):
    cube = read(tmp_path, CUBE)
    for name in ("a.ply", "a.npz"):
        write(tmp_path / name, cube)
        assert np.array_equal(pcloud.read(tmp_path / name).faces, cube.faces)
    with pytest.warns(UserWarning, match="faces are left out"):
        write(tmp_path / "a.csv", cube)


def test_an_output_is_replaced_but_an_input_only_when_asked(tmp_path, cloud, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a.ply", cloud)
    write("a.ply", cloud)
    bare = replace(pcloud.read("a.ply"), fields={})
    (tmp_path / "link.ply").symlink_to("a.ply")
    for name in (tmp_path / "a.ply", "link.ply"):
        with pytest.raises(InputError, match="overwrite=True"):
            write(name, bare)
    assert pcloud.read("a.ply").fields
    write("a.ply", bare, overwrite=True)
    assert not pcloud.read("a.ply").fields


def test_csv_holds_no_formula(tmp_path):
    fields = {"=1+1": np.array([-1, 2]), "'@a;=b": np.array(["=SUM(A1)", 'an "oak", old'])}
    write(tmp_path / "a.csv", PointCloud(blob(2), fields=fields))
    header, first, _ = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert header[3:] == ["'=1+1", "''@a;=b"] and first[3:] == ["-1", "'=SUM(A1)"]
    back = pcloud.read(tmp_path / "a.csv").fields
    assert all(np.array_equal(back[name], values) for name, values in fields.items())


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITABLE if suffix != ".csv"])
def test_a_file_cut_anywhere_is_refused(tmp_path, cloud, suffix):
    write(tmp_path / f"whole{suffix}", cloud)
    content = (tmp_path / f"whole{suffix}").read_bytes()
    for length in range(1, len(content), 97):
        with pytest.raises(InputError):
            read(tmp_path, content[:length], f"cut{suffix}")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("a.obj", {}, "choose one of"),
        ("a.ply", {"colors": np.full((20, 3), 255)}, "0..1"),
        ("a.ply", {"fields": {"name": ["oak"] * 20}}, "only numbers"),
        ("a.ply", {"fields": {"id": np.full(20, 2**60)}}, "64-bit"),
        ("a.pcd", {"fields": {"rgb": np.zeros(20)}}, "rename"),
        ("a.csv", {"fields": {"x": np.zeros(20)}}, "two columns"),
        ("a.las", {"fields": {"X": np.zeros(20)}}, "two columns"),
        ("a.las", {"fields": {"n" * 33: np.zeros(20)}}, "32 bytes"),
        ("a.npz", {"fields": {"things": np.full(20, None)}}, "objects"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, cloud, name, change, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=rf"{name}: .*{cause}"):
        write(tmp_path / name, replace(cloud, **change))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
