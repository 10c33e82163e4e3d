"""The Geometry cache: each dataset's surfaces in one HDF5 file, named after what they depend on."""

import hashlib
import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import torch
from scipy.spatial import KDTree

from pcloud.core import UNLABELLED
from pcloud.core.datasets.cache import building, dispensable
from pcloud.io.new_hdf5 import new_hdf5
from pcloud.progress import Track, silent
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.geometry import GeometrySettings, Surface, describe, prepare

FORMAT = 3  # raise it whenever `prepare` or `describe` changes its result
CHUNK = 32
# Patches are cut after augmentation, so these settings do not change what is cached.
UNCACHED = ("centres", "neighbours")


class Cached(NamedTuple):
    """All of a split, in memory."""

    surfaces: Surface
    parts: torch.Tensor | None  # (S, n) the part id of each point of each surface, for segmentation


def cached_surfaces(
    shapes: Shapes, settings: GeometrySettings, folder: Path, track: Track = silent, spectral: bool = True
) -> Cached:
    """The surfaces of all the shapes. They are computed once, even by two runs at a time."""
    relevant = {name: value for name, value in asdict(settings).items() if name not in UNCACHED}
    key = json.dumps(
        {"format": FORMAT, "data": shapes.digest, "spectral": spectral, **relevant}, sort_keys=True
    )
    path = folder / f"geometry-{hashlib.sha256(key.encode()).hexdigest()[:16]}.h5"
    if cached := _read(path, key, warn=False):
        return cached
    with building(path):
        if cached := _read(path, key, warn=True):
            return cached
        cached = _compute(shapes, settings, track, spectral)
        with dispensable(path), new_hdf5(path, libver="v110") as file:
            file.attrs.update(format=FORMAT, key=key)
            arrays = cached.surfaces._asdict() | ({} if cached.parts is None else {"parts": cached.parts})
            for name, part in arrays.items():
                chunks = (min(CHUNK, len(part)), *part.shape[1:])
                file.create_dataset(name, data=part.numpy(), chunks=chunks, fletcher32=True)
    return cached


def _read(path: Path, key: str, warn: bool) -> Cached | None:
    try:
        with h5py.File(path, "r") as file:
            if file.attrs["key"] != key:
                raise KeyError("it was made from other data or settings")
            arrays = {name: torch.from_numpy(file[name][()]) for name in file}
        return Cached(Surface(*(arrays[name] for name in Surface._fields)), arrays.get("parts"))
    except (OSError, KeyError, RuntimeError) as error:
        if warn and path.exists():
            warnings.warn(f"{path} is damaged ({error}); building it again", stacklevel=3)
        return None


def _compute(shapes: Shapes, settings: GeometrySettings, track: Track, spectral: bool) -> Cached:
    chunks = []
    parts = np.full((len(shapes), settings.points), UNLABELLED) if shapes.scheme else None
    for first in track(range(0, len(shapes), CHUNK), "Geometry"):
        clouds = []
        for item in range(first, min(first + CHUNK, len(shapes))):
            cloud = shapes.cloud(item)
            points, rows, whole = prepare(cloud, settings, shapes.up)
            clouds.append(points)
            if parts is not None:
                if rows is None:  # a mesh's sample takes the part of the nearest vertex
                    rows = np.flatnonzero(cloud.finite)[KDTree(whole).query(points)[1]]
                parts[item, : len(rows)] = shapes.parts[item][rows]
        chunks.append(describe(clouds, settings, spectral).surface)
    surfaces = Surface(*map(torch.cat, zip(*chunks, strict=True)))
    return Cached(surfaces, None if parts is None else torch.from_numpy(parts))
