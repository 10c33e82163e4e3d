"""Write episodes so that a killed process leaves a readable file.

HDF5 does not survive a kill in mid-write, so no published file is ever changed. Each episode gets a file
of its own under `NAME.parts`, and `NAME.h5` is replaced by an index of external links, which every HDF5
reader follows. At the end one self-contained file replaces the index.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import h5py
from filelock import FileLock, Timeout

from pcloud.errors import InputError
from pcloud.io.atomic import replacing
from pcloud.io.episodes.episode import Episode
from pcloud.io.episodes.folder import METADATA
from pcloud.io.episodes.hdf5 import VERSION, check_version, store
from pcloud.io.new_hdf5 import new_hdf5
from pcloud.io.paths import expanded


class Recording:
    """A context in which episodes are appended to a file. Its length counts those that are safe.

    An existing file is continued if it was made with the same `settings`, a mapping that JSON can hold.

    Raises:
        InputError: another process is writing the file, or it has other settings and `overwrite` is off.
    """

    def __init__(
        self, path: str | os.PathLike[str], settings: Mapping[str, Any], *, overwrite: bool = False
    ) -> None:
        self.path = expanded(path)
        self._parts = self.path.with_suffix(".parts")
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        self._overwrite = overwrite
        self._attributes: dict[str, Any] = {"format_version": VERSION, "settings": json.dumps(dict(settings))}
        self._homes: dict[str, str] = {}  # the file among the parts that holds each episode
        self._whole = False  # whether the published file holds its episodes itself

    def __len__(self) -> int:
        return len(self._homes)

    def __enter__(self) -> Self:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"{self.path}: another process is recording it; wait for that one") from error
        try:
            if self.path.exists() and not self._overwrite:
                self._resume()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self._homes:
                if not self._whole:
                    self._publish(whole=True)
                shutil.rmtree(self._parts, ignore_errors=True)
        finally:
            self._lock.release()

    def append(self, episode: Episode, extend: Callable[[h5py.Group], None] | None = None) -> None:
        """When this returns, the episode is in the file, with whatever `extend` adds to its group."""
        if self._homes and episode.dt != self._attributes.get("dt"):
            raise InputError(f"{self.path}: an episode's dt, {episode.dt}, differs; give it another file")
        if episode.dt is not None:
            self._attributes["dt"] = episode.dt
        if self._whole or not self._homes:
            self._begin(episode)
        name = f"{len(self):05d}"
        with new_hdf5(self._parts / f"{name}.h5") as part:
            store(group := part.create_group(name), episode)
            if extend is not None:
                extend(group)
        self._homes[name] = f"{name}.h5"
        self._publish(whole=False)

    def _resume(self) -> None:
        remedy = "choose another folder, or pass --overwrite"
        try:
            with h5py.File(self.path, "r") as file:
                check_version(file)
                found = dict(file.attrs)
                links = {name: file.get(name, getlink=True) for name in file}
                lost = [name for name in file if file.get(name) is None]
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error
        except OSError as error:
            raise InputError(f"{self.path}: it exists and cannot be read ({error}); {remedy}") from error
        old = json.loads(found.get("settings", "{}"))
        new = json.loads(self._attributes["settings"])
        if not old:
            raise InputError(f"{self.path}: it exists and is not a recording to continue; {remedy}")
        if changed := [key for key in old | new if old.get(key) != new.get(key)]:
            changes = ", ".join(
                f"{key} {old.get(key, 'none')} (not {new.get(key, 'none')})" for key in changed
            )
            raise InputError(f"{self.path}: it was recorded with {changes}; {remedy}")
        if lost:
            raise InputError(f"{self.path}: episode {lost[0]} is missing from {self._parts.name}; {remedy}")
        self._attributes = found
        self._whole = not any(isinstance(link, h5py.ExternalLink) for link in links.values())
        self._homes = {
            name: "earlier.h5" if self._whole else Path(link.filename).name for name, link in links.items()
        }

    def _begin(self, episode: Episode) -> None:
        """Start an empty folder of parts, into which a finished file moves if it is being extended."""
        if self._parts.exists():
            if not self._whole:
                self.path.unlink(missing_ok=True)  # it is being overwritten, and may link to these parts
            shutil.rmtree(self._parts)
        self._parts.mkdir()
        if self._whole:
            with replacing(self._parts / "earlier.h5") as temporary:
                shutil.copyfile(self.path, temporary)
            self._whole = False
        _describe(self.path.with_name(METADATA), episode)

    def _publish(self, *, whole: bool) -> None:
        with new_hdf5(self.path, self._parts / "draft.h5") as file:
            file.attrs.update(self._attributes)
            for name, home in self._homes.items():
                if whole:
                    with h5py.File(self._parts / home, "r") as part:
                        part.copy(name, file)
                else:
                    file[name] = h5py.ExternalLink(f"{self._parts.name}/{home}", name)


def write_episodes(path: str | os.PathLike[str], episodes: Iterable[Episode]) -> None:
    """Write or replace a `.h5` file, such as `DIR/train.h5`, and `metadata.json` beside it if there is none.

    Colours are rounded to bytes; all else is kept exactly.
    """
    path = expanded(path)
    if path.suffix != ".h5":
        raise InputError(f"{path}: episodes are written as HDF5; end the name with .h5")
    last = None
    with new_hdf5(path) as file:
        for number, episode in enumerate(episodes):
            if last is not None and episode.dt != last.dt:
                raise InputError(f"{path}: episode {number} has another dt; give it a file of its own")
            store(file.create_group(f"{number:05d}"), last := episode)
        if last is None:
            raise InputError(f"{path}: there are no episodes to write; give at least one")
        file.attrs.update({"format_version": VERSION} | ({"dt": last.dt} if last.dt else {}))
    _describe(path.with_name(METADATA), last)


def _describe(metadata: Path, episode: Episode) -> None:
    if not metadata.exists():
        axes = episode.positions.shape[2]
        facts = {"dim": axes, "periodic_boundary_conditions": [False] * axes}
        with replacing(metadata) as temporary:
            temporary.write_text(json.dumps(facts | ({"dt": float(episode.dt)} if episode.dt else {})))
