"""Folders of episodes: a file for each split, and `metadata.json`."""

import json
import os
from pathlib import Path

import numpy as np

from pcloud.errors import InputError, check_choice
from pcloud.io.episodes.gns import GnsEpisodes
from pcloud.io.episodes.hdf5 import Hdf5Episodes
from pcloud.io.episodes.stored import Episodes
from pcloud.io.paths import expanded

SPLITS = ("train", "valid", "test")
METADATA = "metadata.json"
READERS: dict[str, type[Hdf5Episodes | GnsEpisodes]] = {".h5": Hdf5Episodes, ".npz": GnsEpisodes}


def episode_files(path: str | os.PathLike[str]) -> dict[str, Path]:
    """The files of episodes at a path, by split. It is empty for other data, such as shapes in train.h5."""
    path = expanded(path)
    files = _split_files(path) if path.is_dir() else {path.stem: path}
    ours = any(
        file.is_file() and file.suffix in READERS and READERS[file.suffix].recognises(file)
        for file in files.values()
    )
    described = (path / METADATA).is_file() and b'"dim"' in (path / METADATA).read_bytes()
    return files if ours or described else {}


def open_episodes(path: str | os.PathLike[str], split: str = "train") -> Episodes:
    """Open a split of a folder, or one `.h5` or `.npz` file. No positions are read yet.

    Raises:
        InputError: the file is missing, damaged, pickled, or of a newer format.
    """
    path = expanded(path)
    if path.is_dir():
        check_choice("split", split, SPLITS)
        files = _split_files(path)
        if split not in files:
            remedy = (
                f"choose {' or '.join(files)}, or record some"
                if files
                else "record some with pcloud simulate"
            )
            raise InputError(f"{path}: there is no {split}.h5 or {split}.npz; {remedy}")
        path = files[split]
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder; check the path")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: not a file of episodes; name a .h5 or .npz file, or their folder")
    dt, periodic = _metadata(path.with_name(METADATA))
    episodes = READERS[path.suffix.lower()](path, dt)
    episodes.periodic = periodic
    return episodes


def _split_files(folder: Path) -> dict[str, Path]:
    """The file of each split that a folder has. HDF5 goes before `.npz`."""
    files = (folder / f"{split}{suffix}" for split in SPLITS for suffix in reversed(READERS))
    return {file.stem: file for file in files if file.is_file()}


def _metadata(path: Path) -> tuple[float | None, tuple[int, ...]]:
    """The seconds between frames, and the periodic axes.

    LagrangeBench's `dt` is its solver's, which stores every `write_every`-th step.
    """
    if not path.is_file():
        return None, ()
    try:
        metadata = json.loads(path.read_bytes())
        wrapping = np.flatnonzero(metadata.get("periodic_boundary_conditions"))
        dt = metadata.get("dt")
        dt = None if dt is None else float(dt) * float(metadata.get("write_every", 1))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a JSON object with numbers ({error}); mend or remove it") from error
    if dt is not None and not 0 < dt < float("inf"):
        raise InputError(f"{path}: dt is {dt}; give the seconds between frames, or leave it out")
    return dt, tuple(wrapping.tolist())
