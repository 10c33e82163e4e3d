"""Which dimensions of a point format hold which fields of a cloud, and how they store the values."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from pcloud.io.columns import NORMAL_VECTORS, NORMALS, check_distinct, find, plain
from pcloud.io.flattening import Column, flattened, portable_type
from pcloud.io.las.extra_bytes import describe, descriptors_of, new_descriptor
from pcloud.io.las.laz import LAZ_BLOCK

AXES = ("X", "Y", "Z")
CHANNELS = ("red", "green", "blue")
# A field that its standard dimension cannot hold, such as an intensity in 0..1, goes beside it.
STAND_IN = "exact_"


def dimensions_of(header: Any, fields: Collection[str] | None = None) -> list[Any]:
    """The dimensions, other than X, Y and Z, that hold these fields, "colors" or "normals"; or all."""
    point_format = header.point_format
    dimensions = [dimension for dimension in point_format.dimensions if dimension.name not in AXES]
    if fields is None:
        return dimensions
    owners = {STAND_IN + name: name for name in point_format.standard_dimension_names}
    owners |= dict.fromkeys(find(point_format.extra_dimension_names, NORMALS) or (), "normals")
    owners |= dict.fromkeys({*CHANNELS} & {*point_format.standard_dimension_names}, "colors")

    def is_wanted(name: str) -> bool:
        stem = re.sub(r"(\[\d+\])+$", "", name)
        is_normal = plain(stem) in NORMAL_VECTORS and "normals" in fields
        return name in fields or owners.get(stem, stem) in fields or is_normal

    return [dimension for dimension in dimensions if is_wanted(dimension.name)]


def assign_dimensions(header: Any, fields: Iterable[Column], carried: Collection[str] = ()) -> list[Column]:
    """The fields under the names of their dimensions. The header's extra bytes are changed to match.

    Extra dimensions that get no values are removed, but for those in `carried`.
    """
    known = {dimension.name: dimension for dimension in header.point_format.dimensions}
    wanted = list[Column]()
    for name, values in fields:
        as_it_is = name in known and values.shape[1:] == (known[name].num_elements,) != (1,)
        wanted += [(name, values)] if as_it_is else flattened(name, values)

    kept = list[Column]()
    added = list[Column]()
    cleared = list[Column]()
    for name, values in wanted:
        portable_type(name, values)  # which refuses text
        if name in known and _fits(values, known[name]):
            kept.append((name, values))
        elif name in known and known[name].is_standard and name not in AXES + CHANNELS:
            cleared.append((name, np.broadcast_to(np.uint8(0), len(values))))
            fits = STAND_IN + name in known and _fits(values, known[STAND_IN + name])
            (kept if fits else added).append((STAND_IN + name, values))
        else:  # laspy cannot write a name with a colon, which E57's extensions have
            added += flattened(name.replace(":", "_"), values)
    packed = set(header.point_format.dtype().names) - known.keys()  # laspy's names for bytes of bit fields
    check_distinct([*AXES, *"xyz", *CHANNELS, *packed, *carried, *(name for name, _ in kept + added)])

    staying = {*carried, *dict(kept)}
    descriptors = [each for each in descriptors_of(header) if each.format_name() in staying]
    descriptors += [new_descriptor(name, portable_type(name, values)) for name, values in added]
    describe(header, descriptors)
    return cleared + kept + added


def pack(records: Any, columns: list[Column], start: int) -> None:
    """Store the columns' rows from `start` on in a block of packed points."""
    for name, values in columns:
        stored = _encoded(values[start : start + len(records)], records.point_format[name])
        if name in records.array.dtype.names:
            records.array[name] = stored
        else:  # a few bits of a byte
            records[name][:] = stored


def unpack(records: Any, dimension: Any) -> np.ndarray:
    """The values of one dimension in a block of packed points. They may be a view of it."""
    if dimension.is_standard:
        return np.asarray(records[dimension.name])
    return _decoded(records.array[dimension.name], dimension)


def _fits(values: np.ndarray, dimension: Any) -> bool:
    """Whether an existing dimension stores the values exactly."""
    if values.shape[1:] != (() if dimension.num_elements == 1 else (dimension.num_elements,)):
        return False
    if dimension.dtype is not None and dimension.dtype.base == values.dtype and not dimension.is_scaled:
        return True
    for start in range(0, len(values), LAZ_BLOCK):
        block = values[start : start + LAZ_BLOCK]
        stored = _encoded(block, dimension)
        if dimension.dtype is None and stored.max() > dimension.max:
            return False
        if not np.array_equal(_decoded(stored, dimension), block, equal_nan=True):
            return False
    return True


def _encoded(values: np.ndarray, dimension: Any) -> np.ndarray:
    dtype = np.dtype(np.uint8) if dimension.dtype is None else dimension.dtype.base
    with np.errstate(invalid="ignore", over="ignore"):
        if not dimension.is_scaled:
            return values.astype(dtype, copy=False)
        steps = (values - dimension.offsets) / dimension.scales
        return (steps if dtype.kind == "f" else np.rint(steps)).astype(dtype)


def _decoded(stored: np.ndarray, dimension: Any) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return stored * dimension.scales + dimension.offsets if dimension.is_scaled else stored
