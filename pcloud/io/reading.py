"""Choose a reader by file name, and name the file in every refusal."""

import errno
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import Columns, given_names
from pcloud.io.e57 import read_e57
from pcloud.io.gltf import read_gltf
from pcloud.io.las import read_las
from pcloud.io.npy import read_npy
from pcloud.io.npz import read_npz
from pcloud.io.obj import read_obj
from pcloud.io.off import read_off
from pcloud.io.paths import BAGS, expanded, is_bag
from pcloud.io.pcd import read_pcd
from pcloud.io.ply import read_ply
from pcloud.io.pointcept import COORDINATES
from pcloud.io.ptx import read_ptx
from pcloud.io.stl import read_stl
from pcloud.io.text import read_text
from pcloud.io.velodyne import read_bin
from pcloud.limits import check_file_size, check_points

READERS: dict[str, Callable[[Path], PointCloud]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".off": read_off,
    ".obj": read_obj,
    ".stl": read_stl,
    ".las": read_las,
    ".laz": read_las,
    ".e57": read_e57,
    ".ptx": read_ptx,
    ".glb": read_gltf,
    ".gltf": read_gltf,
}
# These also take the names of their columns.
TABLES: dict[str, Callable[[Path, list[str] | None], PointCloud]] = {
    **dict.fromkeys((".xyz", ".pts", ".csv", ".txt", ".asc"), read_text),
    ".bin": read_bin,
    ".npy": read_npy,
    ".npz": read_npz,
}
READABLE = (*READERS, *TABLES)  # what folders are searched for; a bag is read when it is named


def read(
    path: str | os.PathLike[str],
    *,
    columns: Columns | None = None,
    topic: str | None = None,
    index: int = 0,
    frame: str | None = None,
) -> PointCloud:
    """Read a cloud or a mesh in the format that the name's suffix says, one of `READABLE`.

    Points come in float64 and in file order. None is merged or dropped, not even one that is NaN.

    Args:
        path: a file, a ROS bag, or the folder of one of Pointcept's scenes.
        columns: a name for each column of text, `.bin` or a NumPy array, as in "id x y z"; `_` skips one.
        topic: of a bag, which gives its first PointCloud2 by default.
        index: which message of that topic.
        frame: tf takes the bag's cloud into it.

    Raises:
        InputError: the file is missing, empty, cut short, ambiguous, unsupported, not in the format that its
            name says, or past one of `pcloud.limits`.
    """
    path = expanded(path)
    names = None if columns is None else given_names(columns)
    if path.is_dir() and (path / COORDINATES).is_file():
        path = path / COORDINATES
    suffix = path.suffix.lower()
    if names and suffix in (*READERS, *BAGS):
        warnings.warn(f"columns is ignored for {suffix} files, which name their own values", stacklevel=2)
    if is_bag(path):
        from pcloud.io.bags import open_bag

        with open_bag(path) as bag:
            return bag.cloud(topic, index, frame)
    with checked_input(path):
        if suffix not in READABLE:
            formats = ", ".join((*READABLE, *BAGS))
            raise InputError(
                f"cannot read this type of file, which is unsupported; convert it to one of {formats}"
            )
        if (topic, index, frame) != (None, 0, None):
            raise InputError("topic, index and frame are for ROS bags; leave them out")
        with np.errstate(invalid="ignore"):  # a sensor's NaN may be of the signalling kind
            cloud = TABLES[suffix](path, names) if suffix in TABLES else READERS[suffix](path)
        check_points(len(cloud))  # readers that know the count beforehand have checked it already
        if len(cloud) == 0:
            raise InputError("the file holds no points")
    cloud.source = path.resolve()
    return cloud


@contextmanager
def checked_input(path: Path) -> Iterator[None]:
    """Refuse what is no file of points, and name the file in whatever goes wrong in the block."""
    try:
        if path.is_dir():
            raise InputError("this is a folder; name the files in it")
        if path.stat().st_size == 0:
            raise InputError("the file is empty; save or copy it again")
        check_file_size(path.stat().st_size)
        with path.open("rb") as file:
            start = file.read(23)
        if start == b"version https://git-lfs":
            raise InputError("this is a Git LFS pointer, not the data; fetch it with git lfs pull")
        if start.startswith(b"\x1f\x8b\x08") and path.suffix.lower() != ".bin":
            raise InputError("files packed with gzip are unsupported; unpack it")
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise InputError(f"{path}: {error.strerror or error}; check the path") from error
        raise InputError(
            f"{path}: it promises more points than memory holds; if it is not damaged, split it into tiles"
        ) from error
