"""NumPy `.npy` arrays of points."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError

MOST_COLUMNS = 64


def read_npy(path: Path) -> PointCloud:
    """Read an (N, 3 or more) array, or one with named columns x, y and z. Others become fields."""
    try:
        # Mapping checks the header's promise against the file's size, and never unpickles.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, TypeError, TokenError) as error:
        raise InputError(
            f"not a whole .npy array of numbers ({error}); save it again with numpy.save"
        ) from error

    if array.dtype.names:
        columns = {name: np.array(array[name]) for name in array.dtype.names}
        spelled = {name.lower(): name for name in columns}
        if not {"x", "y", "z"} <= set(spelled):
            raise InputError(f"no columns named x, y and z among {', '.join(columns)}")
        return PointCloud(np.stack([columns.pop(spelled[axis]) for axis in "xyz"], -1), fields=columns)

    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 or not 3 <= array.shape[1] <= MOST_COLUMNS:
        hint = "transpose it" if array.ndim == 2 and len(array) < array.shape[1] else "save one cloud"
        raise InputError(f"the array is {array.shape}, not (N, 3) with a row per point; {hint}")
    if 3 <= len(array) < array.shape[1]:
        raise InputError(f"an array of shape {array.shape} could hold rows or columns; save it as (N, 3)")
    fields = {f"column_{column}": np.array(array[:, column]) for column in range(3, array.shape[1])}
    return PointCloud(np.array(array[:, :3]), fields=fields)
