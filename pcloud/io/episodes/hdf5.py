"""Episodes in LagrangeBench's HDF5 layout: a group for each, with `position` and `particle_type`."""

import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcloud.errors import InputError
from pcloud.io.episodes.episode import DRIVEN, FREE, STATIC, Episode, check_positions
from pcloud.io.episodes.stored import DAMAGE, Episodes, naturally
from pcloud.limits import check_points

VERSION = 1
PADDING = -1  # LagrangeBench's type for rows that are no particles
# A chunk spans several frames of few particles, so that deflate's 32 kB window sees a still one repeat.
CHUNK = (8, 2048, 3)
PACKED: dict[str, Any] = {"compression": "gzip", "compression_opts": 1, "shuffle": True}


class Hdf5Episodes(Episodes):
    """Each process opens its own handle on first use."""

    def __init__(self, path: Path, dt: float | None = None) -> None:
        super().__init__(path, dt)
        self._handles: dict[int, h5py.File] = {}
        with self.error_context(), h5py.File(self.path, "r") as file:
            check_version(file)
            self.dt = float(file.attrs["dt"]) if "dt" in file.attrs else dt
            self.names = sorted((name for name in file if isinstance(file[name], h5py.Group)), key=naturally)
            if not self.names:
                raise InputError("it holds no episodes; store each as 00000/position and 00000/particle_type")
            self.shapes = [_shape(name, file[name]) for name in self.names]

    @staticmethod
    def recognises(path: Path) -> bool:
        """Whether a file is meant to hold episodes, sound or not."""
        try:
            with h5py.File(path, "r") as file:
                return "format_version" in file.attrs or any(f"{name}/position" in file for name in file)
        except DAMAGE:
            return False

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_handles": {}}

    def group(self, name: str) -> h5py.Group:
        """An episode as it is stored."""
        if os.getpid() not in self._handles:
            for inherited in self._handles.values():
                inherited.close()  # or HDF5 would share its descriptor with the new handle
            self._handles = {os.getpid(): h5py.File(self.path, "r")}
        return self._handles[os.getpid()][name]

    def _read(self, name: str, frames: slice) -> Episode:
        group = self.group(name)
        types = group["particle_type"][()]
        rows = types != PADDING if (types == PADDING).any() else slice(None)
        colors = group["color"][()][rows] if "color" in group else None
        named = types if (types > DRIVEN).any() else None  # other programs' types name materials too
        own = group.get("material")  # which other programs may use for a name or a constant
        ids = isinstance(own, h5py.Dataset) and own.shape == types.shape and own.dtype.kind in "iu"
        materials = own[()] if ids else named
        return Episode(
            positions=group["position"][frames][:, rows],
            kinds=np.where(np.isin(types, (STATIC, DRIVEN)), types, FREE)[rows],
            colors=colors / 255 if colors is not None and colors.dtype == np.uint8 else colors,
            bodies=group["body"][()][rows] if "body" in group else None,
            actions=group["action"][frames] if "action" in group else None,
            dt=self.dt,
            materials=None if materials is None else materials[rows],
        )


def check_version(file: h5py.File) -> None:
    """Refuse a file of a later format. Other programs' files have no version."""
    if (version := int(file.attrs.get("format_version", VERSION))) > VERSION:
        raise InputError(f"it is in episode format {version}, and this pcloud reads {VERSION}; update pcloud")


def store(group: h5py.Group, episode: Episode) -> None:
    """Fill an empty group."""
    chunks = tuple(map(min, CHUNK, episode.positions.shape))
    group.create_dataset("position", data=episode.positions, chunks=chunks, **PACKED)
    group.create_dataset("particle_type", data=episode.kinds.astype(np.int32), **PACKED)
    if episode.colors is not None:
        group.create_dataset("color", data=np.round(255 * episode.colors).astype(np.uint8), **PACKED)
    if episode.bodies is not None:
        group.create_dataset("body", data=episode.bodies, **PACKED)
    if episode.materials is not None:
        group.create_dataset("material", data=episode.materials, **PACKED)
    if episode.actions is not None:
        group["action"] = episode.actions


def _shape(name: str, group: h5py.Group) -> tuple[int, int, int]:
    for key in ("position", "particle_type"):
        if not isinstance(group.get(key), h5py.Dataset):
            raise InputError(f"{name}/{key} is missing; every episode needs position and particle_type")
    check_positions(group["position"].shape, group["position"].dtype)
    frames, count, axes = group["position"].shape
    check_points(count)
    for key in ("particle_type", "color", "body"):
        if key in group and (
            group[key].shape[:1] != (count,) or group[key].ndim != (2 if key == "color" else 1)
        ):
            raise InputError(f"{name}/{key} is {group[key].shape}; give a row for each of {count} particles")
    return frames, int((group["particle_type"][()] != PADDING).sum()), axes
