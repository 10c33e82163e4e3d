"""HDF5 shards with `data` (B, N, 3) and `label` (B,) or (B, 1), and `pid` (B, N) for parts."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import h5py
import numpy as np

from pcloud.core.datasets.locations import read_lines
from pcloud.errors import InputError
from pcloud.limits import check_points
from pcloud.shapes.datasets.shapes import PartScheme, Shapes


def listed_shards(listing: Path) -> list[Path]:
    """The shards beside a list file, which holds paths from its maker's machine with either slash."""
    return [listing.with_name(PureWindowsPath(line).name) for line in read_lines(listing)]


def read_shards(
    paths: Sequence[Path], classes: Sequence[str], up: str, scheme: PartScheme | None = None
) -> Shapes:
    """Read the shards whole, so that no open handle is left for a worker process to inherit."""
    sources: list[np.ndarray] = []
    labels: list[int] = []
    names: list[str] = []
    parts: list[np.ndarray] = []
    for path in paths:
        keys = ("data", "label", "pid") if scheme else ("data", "label")
        points, shard_labels, *shard_parts = _read_shard(path, len(classes), keys)
        parts += [row for ids in shard_parts for row in ids]
        sources += list(points)
        labels += shard_labels.tolist()
        names += _shape_names(path, len(points))
    return Shapes(sources, np.array(labels, np.int64), names, classes, up, parts=parts, scheme=scheme)


def _read_shard(path: Path, classes: int, keys: Sequence[str]) -> list[np.ndarray]:
    if not path.is_file():
        raise InputError(f"{path} is missing, but the dataset's file list names it")
    try:
        with h5py.File(path, "r") as shard:
            check_points(max(math.prod(shard[key].shape[:2]) for key in keys))
            points, labels, *parts = (shard[key][()] for key in keys)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, KeyError) as error:
        raise InputError(
            f"{path} is not a whole HDF5 file with {', '.join(keys)} ({error}); download it again"
        ) from error
    labels = labels.reshape(-1)
    if points.ndim != 3 or points.shape[2] < 3 or len(labels) != len(points):
        raise InputError(
            f"{path}: `data` must be (B, N, 3) with B labels, not {points.shape} with {len(labels)}"
        )
    if parts and parts[0].shape != points.shape[:2]:
        raise InputError(f"{path}: `pid` must be {points.shape[:2]}, like `data`, not {parts[0].shape}")
    strange = labels[~np.isin(labels, np.arange(classes))]
    if strange.size:
        raise InputError(f"{path} has the label {strange[0]}, but the classes are 0 to {classes - 1}")
    return [points[..., :3], labels, *parts]


def _shape_names(path: Path, count: int) -> list[str]:
    """The original file names, where the release lists them beside a shard; else shard and row."""
    listing = path.with_name(re.sub(r"_?(\d+)$", r"_\1", path.stem) + "_id2file.json")
    try:
        names = [Path(name).stem for name in json.loads(listing.read_bytes())]
    except (OSError, ValueError, TypeError):
        names = []
    return names if len(names) == count else [f"{path.name}[{row}]" for row in range(count)]
