"""Trajectories of GNS (github.com/geoelements/gns) in `.npz` archives of plain arrays."""

import math
import re
import zipfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from pcloud.errors import InputError
from pcloud.io.episodes.episode import DRIVEN, FREE, STATIC, Episode, check_positions
from pcloud.io.episodes.stored import DAMAGE, Episodes, naturally
from pcloud.limits import check_expansion

KINEMATIC = 3  # GNS prescribes these particles' positions; its other types are materials that it predicts
POSITIONS = re.compile(r"positions?", re.IGNORECASE)
TYPES = re.compile(r"(particle_?)?types?", re.IGNORECASE)
PICKLED = (
    "it holds pickled objects, which can run code and are never loaded. If you trust the file, convert it: "
    "d = numpy.load(OLD, allow_pickle=True); runs = d['gns_data'] if 'gns_data' in d else d.values(); "
    "numpy.savez(NEW, **{f'{key}_{i}': run[j] for i, run in enumerate(runs) "
    "for j, key in enumerate(['position', 'particle_type'])})"
)


@dataclass(frozen=True)
class Member:
    """An array in an archive, known by its header."""

    archive: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int | None  # of its first row; None if it is stored by columns

    def __getitem__(self, rows: slice) -> np.ndarray:
        with zipfile.ZipFile(self.archive) as archive, archive.open(self.name) as member:
            if self.offset is None or not self.shape:
                return np.atleast_1d(np.lib.format.read_array(member, allow_pickle=False))[rows]
            start, stop, _ = rows.indices(self.shape[0])
            row = math.prod(self.shape[1:]) * self.dtype.itemsize
            member.seek(self.offset + start * row)
            values = np.frombuffer(bytearray(member.read((stop - start) * row)), self.dtype)
        return values.reshape(stop - start, *self.shape[1:])


Array = Member | np.ndarray


class GnsEpisodes(Episodes):
    """A kinematic particle is static if it never moves, and else driven. All others are free.

    A particle's type is its material.
    """

    def __init__(self, path: Path, dt: float | None = None) -> None:
        super().__init__(path, dt)
        self._types: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        with self.error_context():
            self._arrays = _paired(_members(self.path))
            self.names = sorted(self._arrays, key=naturally)
            for name in self.names:
                positions, _ = self._arrays[name]
                check_positions(positions.shape, positions.dtype)
                frames, count, axes = positions.shape
                self.shapes.append((frames, count, axes))

    @staticmethod
    def recognises(path: Path) -> bool:
        """Whether an archive is meant to hold trajectories, and not one cloud."""
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
            if any(name.startswith(("gns_data", "simulation_trajectory")) for name in names):
                return True
            arrays = _members(path)
        except DAMAGE:
            return False
        typed = any("particle_type" in name for name in arrays)
        return (typed or path.stem in ("train", "valid", "test")) and any(
            len(values.shape) >= 3 and values.shape[-3] > 1 for values in arrays.values()
        )

    def _read(self, name: str, frames: slice) -> Episode:
        positions, types = self._arrays[name]
        if name not in self._types:
            self._types[name] = _kinds_and_materials(positions, types)
        kinds, materials = self._types[name]
        return Episode(positions[frames], kinds, dt=self.dt, materials=materials)


def _members(path: Path) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    with zipfile.ZipFile(path) as archive:
        check_expansion(path.stat().st_size, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not name.endswith(".npy") or name.startswith("__MACOSX"):
                continue
            with archive.open(name) as member:
                if np.lib.format.read_magic(member) == (1, 0):
                    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
                else:
                    shape, by_columns, dtype = np.lib.format.read_array_header_2_0(member)
                found = Member(path, name, shape, dtype, None if by_columns else member.tell())
            if dtype.hasobject:
                raise InputError(PICKLED)
            if dtype.names:
                for row, record in enumerate(found[:].reshape(-1)):
                    arrays |= {f"{name[:-4]}_{row}/{key}": np.asarray(record[key]) for key in dtype.names}
            else:
                arrays[name[:-4]] = found
    return arrays


def _paired(arrays: dict[str, Array]) -> dict[str, tuple[Array, Array]]:
    """Types belong to the positions of the same name or number, or else to those that they follow."""
    typed = [name for name in arrays if TYPES.search(name)]
    named = {_run(name): arrays[name] for name in typed}
    if len(named) < len(typed):
        raise InputError("several arrays of particle types have the same number; number them 0, 1 and so on")
    paths = [name for name in arrays if POSITIONS.search(name)]
    paths = paths or [name for name, values in arrays.items() if len(values.shape) >= 3]
    if not paths:
        raise InputError("it holds no trajectory; save position_0 (T, N, D), particle_type_0 (N,) and so on")
    following = dict(pairwise(arrays))
    pairs: dict[str, tuple[Array, Array]] = {}
    for name in paths:
        positions = arrays[name]
        types = named.get(_run(name), named.get(""))
        if types is None and named:
            raise InputError(f"{name} has no types; name each pair alike, as position_0 and particle_type_0")
        if types is None:
            after = arrays[following.get(name, name)]
            fits = after.shape in ((), positions.shape[-2:-1]) and after.dtype.kind in "iu"
            types = after if fits else np.zeros(1, int)
        if len(positions.shape) == 4:  # episodes of one size, stacked
            rows = np.atleast_1d(types[:] if isinstance(types, Member) else types)
            rows = np.broadcast_to(rows, (positions.shape[0], rows.shape[-1]))
            pairs |= {f"{name}_{i}": pair for i, pair in enumerate(zip(positions[:], rows, strict=True))}
        else:
            pairs[name] = (positions, types)
    return pairs


def _run(name: str) -> str:
    """What the names of one trajectory's arrays share."""
    numbers = re.findall(r"\d+", name)
    return " ".join(numbers) if numbers else TYPES.sub("", POSITIONS.sub("", name))


def _kinds_and_materials(positions: Array, types: Array) -> tuple[np.ndarray, np.ndarray]:
    count = positions.shape[1]
    if types.shape not in ((), (1,), (count,)):
        raise InputError(f"its particle types are {types.shape}; give one, or one for each of {count}")
    materials = np.broadcast_to(types[:] if isinstance(types, Member) else types, count)
    kinematic = materials == KINEMATIC
    kinds = np.full(count, FREE)
    if kinematic.any():
        paths = positions[:][:, kinematic]
        kinds[kinematic] = np.where((paths == paths[0]).all(axis=(0, 2)), STATIC, DRIVEN)
    return kinds, materials
