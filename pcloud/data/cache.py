"""The Geometry cache: each dataset's surfaces in one HDF5 file, named after what they depend on."""

import hashlib
import json
import warnings
from dataclasses import asdict
from pathlib import Path

import h5py
import torch
from filelock import FileLock

from pcloud.data.shapes import Shapes
from pcloud.geometry import GeometrySettings, Surface, describe, prepare
from pcloud.io.atomic import replacing
from pcloud.progress import Track, silent

FORMAT = 1  # raise it whenever `prepare` or `describe` changes its result
CHUNK = 32
# Patches are cut after augmentation, so these settings do not change what is cached.
UNCACHED = ("centres", "neighbours")


def cached_surfaces(
    shapes: Shapes, settings: GeometrySettings, folder: Path, track: Track = silent
) -> Surface:
    """The surfaces of all the shapes, in memory. They are computed once, even by two runs at a time."""
    relevant = {name: value for name, value in asdict(settings).items() if name not in UNCACHED}
    key = json.dumps({"format": FORMAT, "data": shapes.digest, **relevant}, sort_keys=True)
    path = folder / f"geometry-{hashlib.sha256(key.encode()).hexdigest()[:16]}.h5"
    with FileLock(f"{path}.lock"):
        if path.exists():
            try:
                return _read(path, key)
            except (OSError, KeyError, RuntimeError) as error:
                warnings.warn(f"{path} is damaged ({error}); building it again", stacklevel=2)
        surfaces = _compute(shapes, settings, track)
        with replacing(path) as temporary, h5py.File(temporary, "w", libver="v110") as file:
            file.attrs.update(format=FORMAT, key=key)
            for name, part in surfaces._asdict().items():
                chunks = (min(CHUNK, len(part)), *part.shape[1:])
                file.create_dataset(name, data=part.numpy(), chunks=chunks, fletcher32=True)
    return surfaces


def _read(path: Path, key: str) -> Surface:
    with h5py.File(path, "r") as file:
        if file.attrs["key"] != key:
            raise KeyError("it was made from other data or settings")
        return Surface(*(torch.from_numpy(file[name][()]) for name in Surface._fields))


def _compute(shapes: Shapes, settings: GeometrySettings, track: Track) -> Surface:
    chunks = []
    for first in track(range(0, len(shapes), CHUNK), "Geometry"):
        items = range(first, min(first + CHUNK, len(shapes)))
        clouds = [prepare(shapes.cloud(item), settings, shapes.up).points for item in items]
        chunks.append(describe(clouds, settings)[0])
    return Surface(*map(torch.cat, zip(*chunks, strict=True)))
