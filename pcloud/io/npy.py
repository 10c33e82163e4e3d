"""NumPy `.npy` arrays of points."""

from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import AmbiguityError, InputError
from pcloud.io import pointcept
from pcloud.io.columns import NAME_THEM, from_columns, under_names
from pcloud.io.unnamed_columns import guessed_names
from pcloud.limits import check_points

MOST_COLUMNS = 64
DAMAGE = (ValueError, IndexError, OverflowError, SyntaxError, TypeError, TokenError)
OBJECTS = "arrays of Python objects are unsupported, since unpickling can run code; save plain numbers"


def read_npy(path: Path, given: list[str] | None = None) -> PointCloud:
    """Read an (N, 3 or more) array, or one with named columns x, y and z. Others are read as in text."""
    cloud = from_array(mapped(path), given)
    for part in pointcept.parts_of(path):
        cloud = pointcept.with_part(cloud, part, np.array(mapped(part)))
    return cloud


def mapped(path: Path) -> np.ndarray:
    """Any array. Mapping checks the header's promise against the file's size, and never unpickles."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except DAMAGE as error:
        with path.open("rb") as file:
            if holds_objects(file):
                raise InputError(OBJECTS) from error
        raise InputError(
            f"not a whole .npy array of numbers ({error}); save it again with numpy.save"
        ) from error


def holds_objects(file: IO[bytes]) -> bool:
    """Whether an array's header declares pickled Python objects."""
    return b"'|O'" in file.read(10) + file.readline(2**16)


def from_array(array: np.ndarray, given: list[str] | None = None) -> PointCloud:
    """A cloud that shares no memory with the array. Its columns may be `given` names."""
    if names := array.dtype.names:
        check_points(array.size)
        return from_columns(under_names(given or list(names), [array.reshape(-1)[name] for name in names]))

    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 or not 3 <= array.shape[1] <= MOST_COLUMNS:
        hint = "transpose it" if array.ndim == 2 and len(array) < array.shape[1] else "save one cloud"
        hint += ", or flatten an organised one with reshape(-1, 3)" if array.ndim == 3 else ""
        raise InputError(f"the array is {array.shape}, not (N, 3) with a row per point; {hint}")
    check_points(len(array))
    if given:
        return from_columns(under_names(given, list(array.T)))
    if 3 <= len(array) < array.shape[1]:
        raise AmbiguityError(
            f"an array of shape {array.shape} could hold rows or columns; save it as (N, 3), or {NAME_THEM}"
        )
    if array.shape[1] == 3 or array.dtype.kind not in "fiu" or len(array) == 0:
        return PointCloud(np.array(array[:, :3]))
    columns = list(array.T)
    return from_columns(dict(zip(guessed_names(columns, leica=False), columns, strict=True)))
