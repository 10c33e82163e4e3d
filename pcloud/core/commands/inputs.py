"""From the files, folders and patterns on a command line to the files that they mean."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pcloud.core.datasets.locations import is_note, walk
from pcloud.core.terminal import note, some
from pcloud.errors import InputError
from pcloud.io import READABLE
from pcloud.io.paths import expanded, is_bag
from pcloud.io.pointcept import is_part


class Input(NamedTuple):
    """A file to read."""

    name: str  # as typed, or as found
    root: Path  # the folder that was searched for it, or else its own

    @property
    def path(self) -> Path:
        return Path(os.path.abspath(expanded(self.name)))  # noqa: PTH100


def find_inputs(arguments: Sequence[str]) -> tuple[list[Input], dict[str, InputError]]:
    """Each file once, in the order given, and the reason for each argument that led to none."""
    found: dict[Path, Input] = {}
    refused = {}
    for argument in arguments:
        try:
            for file in _expand(argument):
                found.setdefault(file.path, file)
        except InputError as error:
            refused[argument] = error
        except OSError as error:
            refused[argument] = InputError(f"{error.filename or argument}: {error.strerror}; check the path")
    return list(found.values()), refused


def without_results(inputs: list[Input], out: str) -> list[Input]:
    """Leave out what an earlier run wrote for the other inputs, if `out` lies in a searched folder."""
    folder = Path(os.path.abspath(expanded(out)))  # noqa: PTH100
    results = {
        folder / file.path.relative_to(root).with_suffix("")
        for file in inputs
        if (root := Path(os.path.abspath(file.root))) in folder.parents  # noqa: PTH100
    }
    return [file for file in inputs if file.path.with_suffix("") not in results]


def _expand(argument: str) -> list[Input]:
    if not argument:
        raise InputError("a file's name is empty; write . for the current folder")
    path = expanded(argument)
    if path.is_dir() and not is_bag(path):
        root = path
        files = list(walk(path))
        cause = "this folder holds no file"
    elif path.exists():
        return [Input(argument, path.parent)]
    elif glob.escape(argument) == argument:
        raise InputError(f"{argument}: No such file or folder; check the path")
    else:
        # What exists is taken literally, so a folder may have brackets in its name too.
        root = next(parent for parent in path.parents if parent.is_dir())
        files = _matches(root, path.relative_to(root))
        cause = "this is no file, and as a pattern it matches none"
    readable = [file for file in files if file.suffix.lower() in READABLE and not is_part(file)]
    notes = dict.fromkeys(filter(is_note, readable))
    if notes:
        note(f"Ignored, as they hold no coordinates: {some(notes)}")
    files = [file for file in readable if file not in notes] or _bags(files)
    if not files:
        raise InputError(f"{argument}: {cause} that pcloud reads ({' '.join(READABLE)})")
    return [Input(str(file), root) for file in files]


def _bags(files: list[Path]) -> list[Path]:
    """The parts of a ROS 2 bag count once, as their folder."""
    bags = (file.parent if is_bag(file.parent) else file for file in files)
    return list(filter(is_bag, dict.fromkeys(bags)))


def _matches(root: Path, pattern: Path) -> list[Path]:
    files: list[Path] = []
    # Unlike Path.glob, this passes over hidden files as a shell does.
    for name in sorted(glob.glob(str(pattern), root_dir=root, recursive=True)):  # noqa: PTH207
        path = root / name
        if "__MACOSX" in Path(name).parts:
            continue
        if path.is_dir():
            files += walk(path)
        else:
            files.append(path)
    return files
