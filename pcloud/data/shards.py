"""HDF5 shards with `data` (B, N, 3) and `label` (B,) or (B, 1), as ModelNet and ScanObjectNN use."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from pcloud.data.shapes import Shapes
from pcloud.errors import InputError


def read_shards(paths: Sequence[Path], classes: Sequence[str], up: str) -> Shapes:
    """Read the shards whole, so that no open handle is left for a worker process to inherit."""
    sources: list[np.ndarray] = []
    labels: list[int] = []
    names: list[str] = []
    for path in paths:
        points, shard_labels = _read_shard(path, len(classes))
        sources += list(points)
        labels += shard_labels.tolist()
        names += _shape_names(path, len(points))
    return Shapes(sources, np.array(labels, np.int64), names, classes, up)


def _read_shard(path: Path, classes: int) -> tuple[np.ndarray, np.ndarray]:
    if not path.is_file():
        raise InputError(f"{path} is missing, but the dataset's file list names it")
    try:
        with h5py.File(path, "r") as shard:
            points, labels = shard["data"][()], shard["label"][()].reshape(-1)
    except (OSError, KeyError) as error:
        raise InputError(
            f"{path} is not a whole HDF5 file with `data` and `label` ({error}); download it again"
        ) from error
    if points.ndim != 3 or points.shape[2] < 3 or len(labels) != len(points):
        raise InputError(
            f"{path}: `data` must be (B, N, 3) with B labels, not {points.shape} with {len(labels)}"
        )
    strange = labels[~np.isin(labels, np.arange(classes))]
    if strange.size:
        raise InputError(f"{path} has the label {strange[0]}, but the classes are 0 to {classes - 1}")
    return points[..., :3], labels


def _shape_names(path: Path, count: int) -> list[str]:
    """The original file names, where the release lists them beside a shard; else shard and row."""
    listing = path.with_name(re.sub(r"_?(\d+)$", r"_\1", path.stem) + "_id2file.json")
    try:
        names = [Path(name).stem for name in json.loads(listing.read_bytes())]
    except (OSError, ValueError, TypeError):
        names = []
    return names if len(names) == count else [f"{path.name}[{row}]" for row in range(count)]
