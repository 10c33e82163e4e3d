"""ModelNet's three releases. Each loader returns None for a folder in another layout."""

import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import Source
from pcloud.core.datasets.locations import entries, read_lines
from pcloud.errors import InputError
from pcloud.progress import Track
from pcloud.shapes.datasets.shapes import Shapes, first_layout
from pcloud.shapes.datasets.shards import listed_shards, read_shards

OFFICIAL_POINTS = 2048
FLAT = ("airplane", "bed", "keyboard")  # nearly all of these are thinnest along the up axis
FEWEST_FLAT = 10


def read_split(source: Source, split: str, track: Track) -> Shapes | None:
    """The split of whichever release is there."""
    return first_layout(source, split, partial(from_shards, up=source.up), from_resampled, from_meshes)


def from_shards(folder: Path, split: str, up: str | None = None) -> Shapes | None:
    """`{train,test}_files.txt`, `shape_names.txt` and HDF5 shards.

    The official release has y up, and copies of it have either that or the meshes' z. Unless `up` says which,
    the shapes tell.
    """
    if not any((folder / f"{part}_files.txt").is_file() for part in ("train", "test")):
        return None
    paths = listed_shards(folder / f"{split}_files.txt")
    shapes = read_shards(paths, read_lines(folder / "shape_names.txt"), "z")
    return replace(shapes, up=up or _up_axis(shapes, folder))


def _up_axis(shapes: Shapes, folder: Path) -> str:
    rows = [row for row, label in enumerate(shapes.labels) if shapes.classes[label] in FLAT]
    votes = Counter("xyz"[np.nanstd(shapes.cloud(row).points, axis=0).argmin()] for row in rows)
    for axis, count in votes.most_common(1):
        if count >= max(FEWEST_FLAT, 2 * len(rows) / 3):
            return axis
    assumed = "y" if len(shapes) and len(shapes.cloud(0)) == OFFICIAL_POINTS else "z"
    warnings.warn(
        f"{folder}: the shapes do not show which way is up, so {assumed} is assumed; set data.up",
        stacklevel=2,
    )
    return assumed


def from_meshes(folder: Path, split: str) -> Shapes | None:
    """`<class>/{train,test}/*.off`, with the classes in sorted order."""
    classes = [path for path in entries(folder) if _meshes(path / "train") or _meshes(path / "test")]
    if not classes:
        return None
    found = [(mesh, label) for label, path in enumerate(classes) for mesh in _meshes(path / split)]
    return Shapes(
        sources=[mesh for mesh, _ in found],
        labels=np.array([label for _, label in found], np.int64),
        names=[mesh.stem for mesh, _ in found],
        classes=[path.name for path in classes],
        up="z",
    )


def from_resampled(folder: Path, split: str) -> Shapes | None:
    """`<class>/<class>_NNNN.txt` and `modelnet40_{shape_names,train,test}.txt`, or ModelNet10's."""
    stems = (stem for stem in ("modelnet40", "modelnet10") if (folder / f"{stem}_shape_names.txt").is_file())
    stem = next(stems, None)
    if stem is None:
        return None
    classes = read_lines(folder / f"{stem}_shape_names.txt")
    listing = folder / f"{stem}_{split}.txt"
    names = read_lines(listing)
    owners = [name.rpartition("_")[0] for name in names]
    paths = [folder / owner / f"{name}.txt" for owner, name in zip(owners, names, strict=True)]
    for name, owner, path in zip(names, owners, paths, strict=True):
        if owner not in classes:
            raise InputError(f"{listing} names {name!r}, whose class is not in {stem}_shape_names.txt")
        if not path.is_file():
            raise InputError(f"{path} is missing, but {listing.name} names it")
    labels = np.array([classes.index(owner) for owner in owners], np.int64)
    return Shapes(paths, labels, names, classes, "y", _read_resampled)


def _meshes(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.suffix.lower() == ".off"] if folder.is_dir() else []


def _read_resampled(path: Path) -> PointCloud:
    lines = read_lines(path)
    try:
        table = np.loadtxt(lines, delimiter=",", ndmin=2) if lines else np.empty((0, 0))
    except ValueError as error:
        raise InputError(f"{path}: each line must be x,y,z and a normal, with commas: {error}") from error
    if table.shape[1] not in (3, 6):
        raise InputError(f"{path}: each line must be x,y,z and a normal, not {table.shape[1]} numbers")
    return PointCloud(table[:, :3])
