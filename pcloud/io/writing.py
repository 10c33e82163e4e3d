"""Choose a writer by file name, guard the input, and name the file in every refusal."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pcloud.cloud import PointCloud
from pcloud.errors import InputError, error_context
from pcloud.io.atomic import FULL, replacing
from pcloud.io.las import write_las
from pcloud.io.losses import losses
from pcloud.io.npz import write_npz
from pcloud.io.paths import expanded
from pcloud.io.pcd import write_pcd
from pcloud.io.ply import write_ply
from pcloud.io.text import write_csv

WRITERS: dict[str, Callable[[Path, PointCloud], None]] = {
    ".ply": write_ply,
    ".pcd": write_pcd,
    ".las": write_las,
    ".laz": write_las,
    ".csv": write_csv,
    ".npz": write_npz,
}
WRITABLE = tuple(WRITERS)


def write(path: str | os.PathLike[str], cloud: PointCloud, *, overwrite: bool = False) -> None:
    """Write a cloud in the format that the name's suffix says. No reader ever meets half of the file.

    An existing file is replaced, but the one that `cloud` was read from only with `overwrite=True`.
    A warning says so for whatever the file does not keep, such as faces or a coordinate system.

    Raises:
        InputError: the format cannot hold the cloud, or the file cannot be written.
    """
    path = expanded(path)
    suffix = path.suffix.lower()
    with error_context(path):
        if suffix not in WRITERS:
            raise InputError(f"cannot write this type of file; choose one of {', '.join(WRITABLE)}")
        checked = _checked(cloud)
        if not overwrite and _is_source(path, cloud):
            raise InputError("the cloud was read from this file; choose another name, or pass overwrite=True")
    with checked_output(path) as temporary, error_context(path):
        WRITERS[suffix](temporary, checked)
    for loss in losses(cloud, suffix):
        warnings.warn(f"{path}: {loss}", stacklevel=2)


@contextmanager
def checked_output(path: Path) -> Iterator[Path]:
    """`replacing`, with a failure of the file system as a refusal that names the file."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file")
        with replacing(path) as temporary:
            yield temporary
    except OSError as error:
        remedy = "" if error.errno in FULL else "; check the path and the free space"
        raise InputError(f"{path}: {error.strerror or error}{remedy}") from error


def check_field_names(names: Iterable[str]) -> None:
    """Refuse a name that no format can store."""
    for name in names:
        if not isinstance(name, str) or not name.strip() or "\0" in name:
            raise InputError(f"{name!r} cannot name a field; rename it")


def _checked(cloud: PointCloud) -> PointCloud:
    if not isinstance(cloud, PointCloud):
        raise InputError(f"expected a PointCloud, not {type(cloud).__name__}; pass PointCloud(points)")
    if len(cloud) == 0:
        raise InputError("the cloud holds no points")
    check_field_names(cloud.fields)
    return replace(cloud)  # which checks again whatever was assigned since the cloud was made


def _is_source(path: Path, cloud: PointCloud) -> bool:
    try:
        return cloud.source is not None and path.samefile(cloud.source)
    except OSError:  # one of them is not there
        return False
