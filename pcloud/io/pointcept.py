"""Pointcept's scenes: a folder with `coord.npy`, and an array beside it for each other value."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import unit_colors

COORDINATES = "coord.npy"
PART = re.compile(r"(color|normal|strength|instance|superpoint|segment\d*)\.npy")


def parts_of(path: Path) -> list[Path]:
    """The arrays that belong to a `coord.npy`. Any other file has none."""
    return sorted(filter(is_part, path.parent.glob("*.npy"))) if path.name == COORDINATES else []


def is_part(path: Path) -> bool:
    """Whether a file belongs to the `coord.npy` beside it."""
    return bool(PART.fullmatch(path.name)) and path.with_name(COORDINATES).is_file()


def is_labelled(path: Path) -> bool:
    """Whether a file is a `coord.npy` with labels beside it."""
    return any(part.stem.startswith("segment") for part in parts_of(path))


def with_part(cloud: PointCloud, part: Path, values: np.ndarray) -> PointCloud:
    """The cloud with one of those arrays, as its colours, its normals or a field."""
    if values.shape[:1] != (len(cloud),):
        raise InputError(
            f"it has {len(cloud)} points, but {part.name} beside it has the shape {values.shape}"
        )
    triples = values.shape[1:] == (3,) and values.dtype.kind in "fiu"
    if part.stem == "normal" and triples:
        return replace(cloud, normals=values)
    if part.stem == "color" and triples and (colors := unit_colors(values.T)) is not None:
        return replace(cloud, colors=colors)
    name = "intensity" if part.stem == "strength" else part.stem
    return replace(cloud, fields=cloud.fields | {name: values[:, 0] if values.shape[1:] == (1,) else values})
