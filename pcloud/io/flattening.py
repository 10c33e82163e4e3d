"""A cloud to named columns, in the types that other tools read."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import check_distinct

Column = tuple[str, np.ndarray]


def named(names: Iterable[str], table: np.ndarray | None) -> list[Column]:
    """The columns of an (N, 3) table, or none for None."""
    return [] if table is None else list(zip(names, table.T, strict=True))


def flattened(name: str, values: np.ndarray) -> Iterator[Column]:
    """An (N,) field as it is; an (N, k) field as `name[0]` to `name[k - 1]`, and so on."""
    if values.ndim == 1:
        yield name, values
    else:
        for place in range(values.shape[1]):
            yield from flattened(f"{name}[{place}]", values[:, place])


def checked_colors(cloud: PointCloud) -> np.ndarray | None:
    """The cloud's colours, which must lie in 0..1."""
    if cloud.colors is not None and ((cloud.colors < -1e-3) | (cloud.colors > 1.001)).any():
        raise InputError(
            f"colors must lie in 0..1, not {np.nanmin(cloud.colors):g}..{np.nanmax(cloud.colors):g}; "
            "divide 8-bit colours by 255"
        )
    return cloud.colors


def color_levels(cloud: PointCloud, white: int) -> np.ndarray | None:
    """(N, 3) colours as whole numbers from 0 to `white`."""
    colors = checked_colors(cloud)
    if colors is None:
        return None
    if np.isnan(colors).any():
        raise InputError("this format cannot hold colours that are NaN; fill them, or write .npz or .csv")
    return np.rint(colors.clip(0, 1) * np.float32(white)).astype(np.min_scalar_type(white))


def portable(name: str, values: np.ndarray) -> np.ndarray:
    """The same numbers in their `portable_type`."""
    return values.astype(portable_type(name, values), copy=False)


def portable_type(name: str, values: np.ndarray) -> np.dtype:
    """A common type that holds the numbers. 64-bit integers stay only where 32 bits are too few."""
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"this format holds only numbers, and the field {name!r} is {values.dtype}; "
            "leave it out, or write .csv or .npz"
        )
    if values.dtype.kind == "b":
        return np.dtype(np.uint8)
    if values.dtype.kind == "f":
        return np.dtype(np.float32 if values.itemsize <= 4 else np.float64)
    for narrow in (np.int32, np.uint32) if values.itemsize == 8 else ():
        if np.iinfo(narrow).min <= values.min() and values.max() <= np.iinfo(narrow).max:
            return np.dtype(narrow)
    return values.dtype


def as_records(columns: list[Column]) -> np.ndarray:
    """Packed little-endian rows. A header separates names by spaces, so a space in one becomes `_`."""
    names = [re.sub(r"\s", "_", name) for name, _ in columns]
    check_distinct(names)
    types = [
        (name, values.dtype.newbyteorder("<"), values.shape[1:])
        for name, (_, values) in zip(names, columns, strict=True)
    ]
    records = np.empty(len(columns[0][1]), types)
    for name, (_, values) in zip(names, columns, strict=True):
        records[name] = values
    return records
