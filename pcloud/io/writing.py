"""Choose a writer by file name, guard the input, and name the file in every refusal."""

import os
from collections.abc import Callable
from pathlib import Path

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.atomic import replacing
from pcloud.io.npz import write_npz

WRITERS: dict[str, Callable[[Path, PointCloud], None]] = {".npz": write_npz}
WRITABLE = tuple(WRITERS)


def write(path: str | os.PathLike[str], cloud: PointCloud, *, overwrite: bool = False) -> None:
    """Write a cloud in the format that the name's suffix says. No reader ever meets half of the file.

    An existing file is replaced, but the one that `cloud` was read from only with `overwrite=True`.

    Raises:
        InputError: the format cannot hold the cloud, or the file cannot be written.
    """
    path = Path(path).expanduser()
    try:
        if path.suffix.lower() not in WRITERS:
            raise InputError(f"cannot write this type of file; choose one of {', '.join(WRITABLE)}")
        if not overwrite and _is_source(path, cloud):
            raise InputError("the cloud was read from this file; choose another name, or pass overwrite=True")
        with replacing(path) as temporary:
            WRITERS[path.suffix.lower()](temporary, cloud)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error


def _is_source(path: Path, cloud: PointCloud) -> bool:
    return (
        cloud.source is not None and cloud.source.exists() and path.exists() and path.samefile(cloud.source)
    )
