"""Choose a reader by file name, and name the file in every refusal."""

import os
from collections.abc import Callable
from pathlib import Path

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.npy import read_npy
from pcloud.io.off import read_off

READERS: dict[str, Callable[[Path], PointCloud]] = {".npy": read_npy, ".off": read_off}
READABLE = tuple(READERS)


def read(path: str | os.PathLike[str]) -> PointCloud:
    """Read an OFF mesh or a NumPy `.npy` array.

    Raises:
        InputError: the file is missing, empty, cut short, or not in the format that its name says.
    """
    path = Path(path).expanduser()
    try:
        if path.is_dir():
            raise InputError("this is a folder; name the files in it")
        if path.stat().st_size == 0:
            raise InputError("the file is empty; save or copy it again")
        if path.suffix.lower() not in READERS:
            raise InputError(f"cannot read this type of file; convert it to {' or '.join(READERS)}")
        cloud = READERS[path.suffix.lower()](path)
        if len(cloud) == 0:
            raise InputError("the file holds no points")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    cloud.source = path.resolve()
    return cloud
