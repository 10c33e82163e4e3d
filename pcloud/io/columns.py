"""Named columns to a cloud: which names mean position, colour and normal, whatever the format."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError

Column = TypeVar("Column")
Spellings = tuple[tuple[str, str, str], ...]

# As `plain` spells them. The first spelling that a file has in full is the one used.
POSITIONS: Spellings = (
    ("x", "y", "z"),
    *((f"{stem}x", f"{stem}y", f"{stem}z") for stem in ("pos", "position", "point", "coord")),
    ("xcoord", "ycoord", "zcoord"),
    *((f"{stem}0", f"{stem}1", f"{stem}2") for stem in ("points", "pointsmxyz")),  # ParaView, LidarView
    ("pointsmxyzx", "pointsmxyzy", "pointsmxyzz"),
    ("pointsx", "pointsy", "pointsz"),
    *((*plan, up) for plan in (("x", "y"), ("easting", "northing")) for up in ("z", "elevation", "height")),
)
COLORS: Spellings = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffusered", "diffusegreen", "diffuseblue"),
)
NORMALS: Spellings = (
    ("nx", "ny", "nz"),
    *((f"{stem}x", f"{stem}y", f"{stem}z") for stem in ("normal", "normals", "norm", "scalarn")),
    ("xnormal", "ynormal", "znormal"),
    ("normals0", "normals1", "normals2"),
)
NORMAL_VECTORS = ("normal", "normals", "normalvector", "normalxyz", "surfacenormal")
# A Gaussian splat's colour is mid-grey, plus these coefficients times the constant spherical harmonic.
SPLAT_COLORS: Spellings = (("fdc0", "fdc1", "fdc2"),)
HARMONIC = 0.5 / np.sqrt(np.pi)

Columns = str | Sequence[str]  # the names of a table's columns, as a user gives them
SKIP = "_"
NAME_THEM = 'name the columns, as in --columns "id x y z" (columns= in Python)'

BLOCK = 16384  # rows that stay in the processor's cache while their columns are copied one by one


def from_columns(columns: dict[str, np.ndarray], faces: np.ndarray | None = None) -> PointCloud:
    """Copy the columns into a cloud. Those that are not position, colour or normal become fields."""
    columns = dict(columns)
    axes = find(columns, POSITIONS)
    if axes is None:
        raise InputError(f"no columns named x, y and z among {', '.join(columns) or 'none'}; rename them")
    if not _are_numbers([columns[name] for name in axes]):
        raise InputError(f"{', '.join(axes)} must each hold one real number for each point")
    points = side_by_side([columns.pop(name) for name in axes], np.float64)

    colors = None
    channels = find(columns, COLORS) or []
    if _are_numbers([columns[name] for name in channels]):
        colors = unit_colors([columns[name] for name in channels])
    if colors is not None:
        columns = {name: values for name, values in columns.items() if name not in channels}
    elif _are_numbers(splats := [columns[name] for name in find(columns, SPLAT_COLORS) or ()]):
        colors = (0.5 + HARMONIC * side_by_side(splats, np.float64)).clip(0, 1).astype(np.float32)
    fields = {name: np.array(values, values.dtype.newbyteorder("=")) for name, values in columns.items()}
    fields = regrouped(fields)
    return PointCloud(points, colors, pop_normals(fields), faces, fields)


def given_names(columns: Columns) -> list[str]:
    """The names in "id x y z", "id,x,y,z" or a list."""
    names = columns.replace(",", " ").split() if isinstance(columns, str) else columns
    if not isinstance(names, Iterable) or not all(isinstance(name, str) and name for name in names):
        raise InputError(f'columns must be names, as in "id x y z", not {columns!r}')
    check_distinct(name for name in names if name != SKIP)
    if not find(names, POSITIONS):
        raise InputError(f'columns must name x, y and z, as in "id x y z", but is {" ".join(names)!r}')
    return list(names)


def under_names(names: list[str], columns: Sequence[Column]) -> dict[str, Column]:
    """A table's columns under their `given_names`, without those that are to be skipped."""
    if len(names) != len(columns):
        raise InputError(
            f"columns has {len(names)} names, but the table has {len(columns)} columns; "
            f"give each a name, or {SKIP} to skip it"
        )
    return {name: column for name, column in zip(names, columns, strict=True) if name != SKIP}


def plain(name: str) -> str:
    """A name without case, separators or a unit: `Normal_X` is `normalx`, and `Z (m)` is `z`."""
    return re.sub(r"\(\D*\)|\[\D*\]|[\s_.:-]", "", name.lower())


def find(names: Iterable[str], spellings: Spellings) -> list[str] | None:
    """The three names that match a spelling. Of `x` and `X`, as laspy's tables have both, `x` wins."""
    spelled: dict[str, str] = {}
    for name in names:
        if plain(name) not in spelled or name == plain(name):
            spelled[plain(name)] = name
    return next(([spelled[key] for key in keys] for keys in spellings if {*keys} <= spelled.keys()), None)


def check_distinct(names: Iterable[str]) -> None:
    """Refuse two columns of one name, of which one would be lost."""
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"two columns would be called {name!r}; rename one")
        seen.add(name)


def pop_normals(columns: dict[str, np.ndarray]) -> np.ndarray | None:
    """Take the normals out of `columns`, if they are there."""
    names = find(columns, NORMALS) or []
    if not _are_numbers([columns[name] for name in names]):
        whole = (values for name, values in columns.items() if plain(name) in NORMAL_VECTORS)
        vectors = next((each for each in whole if each.shape[1:] == (3,) and each.dtype.kind == "f"), None)
        return None if vectors is None else vectors.copy()
    # Programs read the rarer spellings as fields, so those stay.
    parts = [columns.pop(name) if find(names, NORMALS[:2]) else columns[name] for name in names]
    return side_by_side(parts, np.result_type(np.float32, *parts).type)


def unit_colors(channels: Sequence[np.ndarray] | np.ndarray) -> np.ndarray | None:
    """(N, 3) in 0..1 from channels in 0..1, 0..255 or 0..65535; None if they are in no such range."""
    if all(channel.dtype == np.uint8 for channel in channels):
        white = 255
    else:
        least = min(np.fmin.reduce(channel, initial=0) for channel in channels)
        most = max(np.fmax.reduce(channel, initial=0) for channel in channels)
        if least < -1e-3 or most > 65535:
            return None
        fractions = most <= 1.001 and any(channel.dtype.kind == "f" for channel in channels)
        white = 1 if fractions else 255 if most <= 255 else 65535
    colors = side_by_side(channels, np.result_type(np.float32, *channels).type)
    colors /= white
    return colors.clip(0, 1, out=colors) if channels[0].dtype.kind == "f" else colors


def side_by_side(columns: Sequence[np.ndarray] | np.ndarray, dtype: type) -> np.ndarray:
    """`np.stack(columns, 1)` in `dtype`, with one pass over memory instead of one for each column."""
    table: np.ndarray = np.empty((len(columns[0]), len(columns)), dtype)
    for start in range(0, len(table), BLOCK):
        for place, column in enumerate(columns):
            table[start : start + BLOCK, place] = column[start : start + BLOCK]
    return table


def regrouped(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Join `name[0]`, `name[1]` and so on, as which a field of several numbers per point is written."""
    columns = dict(columns)
    while stems := [name[:-3] for name in columns if name.endswith("[0]") and name[:-3] not in columns]:
        stem = max(stems, key=len)
        parts = list[np.ndarray]()
        while f"{stem}[{len(parts)}]" in columns:
            parts.append(columns.pop(f"{stem}[{len(parts)}]"))
        if len({part.shape for part in parts}) > 1:
            raise InputError(f"the parts of {stem!r} differ in shape; rename them")
        columns[stem] = np.stack(parts, axis=1)
    return columns


def _are_numbers(columns: list[np.ndarray]) -> bool:
    return bool(columns) and all(column.dtype.kind in "fiu" and column.ndim == 1 for column in columns)
