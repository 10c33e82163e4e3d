import io
import json
import struct
import subprocess
import sys
import tarfile
import zipfile

import h5py
import numpy as np
import pytest

import pcloud
from pcloud import InputError
from pcloud.core.datasets.archives import unpacked
from pcloud.io import WRITABLE
from tests.support import blob

# Reads each file with 200 MB more address space than the imports took.
CAPPED = """
import json, pathlib, resource, sys
import laspy, lazrs, pypcd4
import pcloud, pcloud.io.episodes

pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, 2 * (pages * resource.getpagesize() + 200_000_000,))
said = {}
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        pcloud.open_episodes(path)[0] if path.stem == "train" else pcloud.read(path)
    except pcloud.InputError as error:
        said[path.name] = str(error)
print(json.dumps(said))
"""


def zeros_in_a_zip(path, name):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(name, "w") as member:
            np.lib.format.write_array(member, np.zeros((1, 10**6, 3), np.uint8))
        archive.filelist[0].file_size = 2**31 - 2  # as if it went on


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_oversized_files_are_refused_before_they_take_memory(tmp_path):
    many = 3 * 10**9
    pcloud.write(tmp_path / "a.laz", pcloud.PointCloud(blob(10)))
    with (tmp_path / "a.laz").open("r+b") as file:
        file.seek(247)
        file.write(struct.pack("<Q", many))
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    headers = {
        "a.ply": (
            f"ply\nformat binary_little_endian 1.0\nelement vertex {many}\n{axes}end_header\n",
            12 * many,
        ),
        "a.pcd": (f"FIELDS x y z\nPOINTS {many}\nDATA binary\n", 12 * many),
        "a.bin": ("", 16 * many),
        "a.xyz": ("", 10**12),
    }
    for name, (header, size) in headers.items():
        with (tmp_path / name).open("w") as file:
            file.write(header)
            file.truncate(len(header) + size)  # a hole, which takes no room
    zeros_in_a_zip(tmp_path / "a.npz", "points.npy")
    zeros_in_a_zip(tmp_path / "train.npz", "position_0.npy")
    with h5py.File(tmp_path / "train.h5", "w") as file:
        file.create_dataset("0/position", (many, 2, 3), "f4", chunks=True)
        file["0/particle_type"] = [0, 0]

    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True)
    for name in headers:
        (tmp_path / name).unlink()
    assert done.returncode == 0, done.stderr
    assert {name: text.rpartition("PCLOUD_MAX_")[2] for name, text in json.loads(done.stdout).items()} == {
        **dict.fromkeys(("a.laz", "a.ply", "a.pcd", "a.bin", "train.h5"), "POINTS"),
        **dict.fromkeys(("a.npz", "train.npz"), "EXPANSION"),
        "a.xyz": "FILE_BYTES",
    }


@pytest.mark.parametrize("suffix", WRITABLE)
def test_the_limit_on_points_can_be_moved(tmp_path, monkeypatch, suffix):
    pcloud.write(path := tmp_path / f"a{suffix}", pcloud.PointCloud(blob(10)))
    monkeypatch.setenv("PCLOUD_MAX_POINTS", "9")
    with pytest.raises(InputError, match="10 points, over the limit of 9"):
        pcloud.read(path)
    monkeypatch.setenv("PCLOUD_MAX_POINTS", "1e1")
    assert len(pcloud.read(path)) == 10
    monkeypatch.setenv("PCLOUD_MAX_POINTS", "many")
    with pytest.raises(InputError, match="PCLOUD_MAX_POINTS must be a number"):
        pcloud.read(path)


def archive_of(path, members):
    """A text stands for a link's target."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_an_archive_that_grows_too_much_is_refused_unless_allowed(tmp_path, monkeypatch, name):
    monkeypatch.setattr("pcloud.limits.HARMLESS_BYTES", 1000)
    archive, cache = archive_of(tmp_path / name, {"zeros": bytes(10**6)}), tmp_path / "cache"
    with pytest.raises(InputError, match="raise PCLOUD_MAX_EXPANSION"):
        unpacked(archive, cache)
    assert not list(cache.rglob("zeros"))
    monkeypatch.setenv("PCLOUD_MAX_EXPANSION", "inf")
    assert (unpacked(archive, cache) / "zeros").stat().st_size == 10**6


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("a.zip", {"../../stray": b"1"}),
        ("a.zip", {"..\\..\\stray": b"1"}),
        ("a.tgz", {"../../stray": b"1"}),
        ("a.tgz", {"link": "../..", "link/stray": b"1"}),
    ],
)
def test_members_cannot_leave_their_folder(tmp_path, name, members):
    with pytest.raises(InputError, match="outside the destination"):
        unpacked(archive_of(tmp_path / name, members), tmp_path / "cache")
    assert not list(tmp_path.rglob("*stray"))
