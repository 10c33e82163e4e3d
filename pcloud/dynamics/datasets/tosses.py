"""ContactNets' tosses of a cube, as episodes of its eight corners over a table."""

from collections.abc import Collection
from itertools import product
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from pcloud.core import Source
from pcloud.errors import InputError
from pcloud.io.episodes import FREE, SPLITS, STATIC, Episode, Episodes, episode_files, open_episodes
from pcloud.io.episodes.stored import DAMAGE
from pcloud.progress import Track

WIDTH = 0.1048
RATE = 148
GIVEN = 3  # frames that a rollout starts from
CORNERS = WIDTH / 2 * np.array(list(product((-1, 1), repeat=3)))
TABLE = np.mgrid[-0.25:0.25:4j, -0.25:0.25:4j, :1].reshape(3, -1).T  # about where the cube starts
ARRAYS = {"position": 3, "quaternion": 4, "velocity": 3, "angular_velocity": 3}


class Tosses(Episodes):
    """Their first two frames are worked back from the third and its velocities, which are less noisy."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 1 / RATE)
        with self.error_context(), h5py.File(self.path, "r") as file:
            lengths = file["length"][()]
            arrays = [file[name][()].astype(np.float64) for name in ARRAYS]
            shapes = [(lengths.sum(), width) for width in ARRAYS.values()]
            if [array.shape for array in arrays] != shapes or lengths.min(initial=GIVEN) < GIVEN:
                raise InputError(
                    f"{', '.join(ARRAYS)} must each have a row for every frame that length counts"
                )
            if not (np.isfinite(np.hstack(arrays)).all() and np.abs(arrays[1]).any(1).all()):
                raise InputError("some poses or velocities are missing; leave those tosses out")
        self.names = [f"{row:05d}" for row in range(len(lengths))]
        self.shapes = [(int(length), len(CORNERS) + len(TABLE), 3) for length in lengths]
        self._tosses = dict(zip(self.names, np.split(np.hstack(arrays), lengths.cumsum()), strict=False))

    def _read(self, name: str, frames: slice) -> Episode:
        places, quaternions, velocities, spins = np.split(self._tosses[name].copy(), [3, 7, 10], 1)
        turns = Rotation.from_quat(quaternions[:, [1, 2, 3, 0]]).as_matrix()
        last = GIVEN - 1
        times = (np.arange(last)[:, None] - last) / RATE
        places[:last] = places[last] + times * velocities[last]
        turns[:last] = turns[last] @ Rotation.from_rotvec(times * spins[last]).as_matrix()
        table = np.broadcast_to(TABLE + places[last] * [1, 1, 0], (len(places), *TABLE.shape))
        positions = np.concatenate([CORNERS @ turns.mT + places[:, None], table], 1)
        kinds = np.repeat([FREE, STATIC], [len(CORNERS), len(TABLE)])
        return Episode(positions[frames], kinds, bodies=kinds, dt=self.dt)


def splits(source: Source) -> Collection[str]:
    """Those of the tosses, or else of other episodes."""
    return _files(source) or episode_files(source.path)


def _files(source: Source) -> dict[str, Path]:
    path = source.path
    files = [path / f"{split}.h5" for split in SPLITS] if path.is_dir() else [path]
    return {file.stem: file for file in files if _recognised(file)}


def read(source: Source, split: str, track: Track) -> Episodes | None:
    """One split, or the file that the source names. A model of tosses is also given ordinary episodes."""
    found = _files(source)
    if not found and episode_files(source.path):
        return open_episodes(source.path, split)
    if found and not source.path.is_dir():
        return Tosses(source.path)
    if found and split not in found:
        raise InputError(f"{source.path}: there is no {split}.h5 of tosses; choose {' or '.join(found)}")
    return Tosses(found[split]) if found else None


def _recognised(path: Path) -> bool:
    try:
        with h5py.File(path, "r") as file:
            return "quaternion" in file and "length" in file
    except DAMAGE:
        return False
